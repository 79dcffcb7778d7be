//! The three ways across a path for packets.

use sad_testnet::packets::PacketPath;

use crate::args::Args;
use crate::harness::{accept, address_of, connect, loopback};
use crate::pair::{Link, Pair};

#[derive(Clone, Copy)]
pub enum Route {
    Bare,
    Obfs4,
    Sad,
}

/// A link, and the programs that carry it.
pub struct Crossing {
    pub link: Link,
    pub pair: Option<Pair>,
}

impl Route {
    pub const ALL: [Self; 3] = [Self::Bare, Self::Obfs4, Self::Sad];

    pub fn cross(self, path: &PacketPath, args: &Args) -> Crossing {
        let pair = match self {
            Self::Bare => None,
            Self::Obfs4 => Some(Pair::obfs4()),
            Self::Sad => Some(Pair::sad(&args.options, &args.line)),
        };
        let link = match &pair {
            Some(pair) => pair.link(path.to(pair.address)),
            None => {
                let server = loopback();
                (connect(path.to(address_of(&server))), accept(&server))
            }
        };
        Crossing { link, pair }
    }
}
