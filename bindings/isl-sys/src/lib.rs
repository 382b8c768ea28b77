//! Raw bindings to isl 0.27.
//!
//! The library is linked statically with hidden symbols. libLLVM exports those of Polly's copy of
//! isl, and they would silently replace any that the dynamic linker could see.

#![allow(unsafe_code, non_camel_case_types, non_upper_case_globals)]

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
