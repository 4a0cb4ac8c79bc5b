//! Drives the built binary, by commands and in a terminal, against the simulator.
#![cfg(test)]
#![cfg(unix)]

mod aws;
mod azure;
mod canary;
mod cli;
mod console;
mod durability;
mod faults;
mod gcp;
mod karpenter;
mod kubernetes;
mod properties;
mod simulated_clusters;
mod simulator;
mod spot;
mod support;
mod team;
mod waves;
