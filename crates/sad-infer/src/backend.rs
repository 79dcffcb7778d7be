//! The backends, by the names that operators give them.

use std::fmt;
use std::str::FromStr;

/// What runs the models.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// cpu if it starts, or else builtin
    #[default]
    Auto,
    /// ONNX Runtime on an NVIDIA GPU
    Cuda,
    /// ONNX Runtime on the CPU
    Cpu,
    /// The engine inside this program, which needs no library
    Builtin,
}

impl Backend {
    pub(super) fn remedy(self) -> &'static str {
        match self {
            Self::Cuda => {
                "it needs `onnxruntime` set to a GPU build of ONNX Runtime, and CUDA; or use backend=auto"
            }
            Self::Cpu => {
                "set `onnxruntime` to the library of ONNX Runtime 1.22 or later, or use backend=auto"
            }
            Self::Auto | Self::Builtin => "export the models again, or use backend=cpu",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Auto => "auto",
            Self::Cuda => "cuda",
            Self::Cpu => "cpu",
            Self::Builtin => "builtin",
        })
    }
}

impl FromStr for Backend {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        clap::ValueEnum::from_str(name, true)
            .map_err(|_| "the backends are auto, cuda, cpu and builtin")
    }
}
