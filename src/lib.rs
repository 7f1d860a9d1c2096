//! A polite homepage crawler that signs every request with Web Bot Auth.
//!
//! For each site it reads robots.txt, fetches only the homepage, and keeps the title, the meta description and
//! the first `h1`.
//!
//! | To | Start at | Feature |
//! |---|---|---|
//! | Sign any `http::Request` | [`auth::Signer`] | none |
//! | Visit sites | `Crawler` | `crawl` |
//! | Read lists and write results | `seeds`, `output`, `report` | `batch` |
//! | Check who sent a request | `verify::Verifier` | `verify` |
//! | Publish keys and pages | `serve` | `serve` |
//! | Keep a standing index | `store::Store` | `store` |
//! | Crawl from many machines | `fleet::Job` | `fleet` |
//!
//! The default feature, `cli`, builds the `lycos` command and turns on all of these but `fleet`.

// The features share inner modules, and each uses a part of them. The default build finds what nothing uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Each group imports only from itself and the groups above it.

// Values
pub mod address;
pub mod exclusions;
pub mod identity;
pub mod record;
pub mod site;
#[cfg(any(feature = "batch", feature = "serve"))]
mod template;
pub mod text;

// Policy
#[cfg(feature = "crawl")]
mod answer;
pub mod auth;
#[cfg(feature = "crawl")]
pub mod body;
#[cfg(feature = "verify")]
mod bots;
#[cfg(feature = "crawl")]
pub mod pace;
#[cfg(feature = "crawl")]
pub mod page;
#[cfg(feature = "crawl")]
pub mod robots;
#[cfg(feature = "crawl")]
mod surge;

// Files and network
pub mod files;
#[cfg(any(feature = "batch", feature = "verify"))]
mod input;
pub mod key_folder;
#[cfg(feature = "net")]
pub mod net;

// One site
#[cfg(feature = "crawl")]
mod visit;

// Many sites
#[cfg(feature = "crawl")]
pub mod crawl;

// Ends
#[cfg(feature = "fleet")]
pub mod fleet;
#[cfg(feature = "batch")]
pub mod output;
#[cfg(feature = "batch")]
pub mod report;
#[cfg(feature = "batch")]
pub mod seeds;
#[cfg(feature = "serve")]
pub mod serve;
#[cfg(feature = "store")]
pub mod store;
#[cfg(feature = "verify")]
pub mod verify;

#[cfg(feature = "crawl")]
pub use crawl::{Config, Crawler};
pub use record::{Record, Seed};
