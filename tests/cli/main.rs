//! Runs the real `ndbatch` binary.
