//! The simulated spot cloud.
