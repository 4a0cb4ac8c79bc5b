//! The simulated clouds, over real HTTP. They share no type with the clients, so that a mistake on one
//! side cannot agree with itself on the other.

mod azure;
mod clock;
mod cloud;
mod exchange;
mod gcp;
mod limits;
mod spot;
