//! The simulated gcp cloud.
