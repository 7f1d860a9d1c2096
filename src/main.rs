//! The `lycos` command.

mod cli;

// It also serves the C libraries, and saves about a tenth of the processor time of a crawl.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
