//! The real program with the `ec2` provider, against moto behind a proxy that adds what moto lacks.

mod access;
mod commands;
mod crashes;
mod ending;
mod first_day;
mod interruptions;
mod launching;
mod moto;
mod pools;
mod proxy;
mod rig;
