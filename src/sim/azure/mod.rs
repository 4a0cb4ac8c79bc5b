//! The simulated azure cloud.
