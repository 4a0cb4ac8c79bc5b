//! The commands. Each module has the arguments of one command and a function that runs it.

pub mod ack;
pub mod cancel;
pub mod console;
pub mod delete;
pub mod doctor;
pub mod events;
pub mod explain;
pub mod handover;
pub mod init;
pub mod journal;
pub mod logs;
pub mod manual;
pub mod pause;
pub mod plans;
pub mod promote;
pub mod recover;
pub mod repoint;
pub mod restore;
pub mod resume;
pub mod roll;
pub mod rollback;
pub mod show;
pub mod sim;
pub mod status;
pub mod timeline;
pub mod wait;
