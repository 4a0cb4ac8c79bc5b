//! A terminal console to watch and control live rollouts across clouds.

mod sim;
