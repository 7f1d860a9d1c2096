//! The library and the binary against real sockets, TLS and DNS, all on loopback.
//!
//! Tests that need public data or another program are ignored here, and run by `.ci/run`.
#![allow(clippy::unwrap_used)]

mod support;

mod batch;
mod commands;
mod conformance;
#[cfg(feature = "fleet")]
mod fleet;
mod identity;
mod index;
mod interop;
mod manners;
mod manual;
mod reach;
mod robots;
mod trouble;
mod verify;
mod visit;
