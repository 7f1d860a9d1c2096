//! A polite homepage crawler that signs every request with Web Bot Auth.

// Each group imports only from the groups above it.

// Values
pub mod address;
pub mod record;
pub mod site;
pub mod text;

// Policy

// Network

// One site

// Many sites

// Ends
