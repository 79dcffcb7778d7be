//! The ways in which tor, arti or an operator stops a transport.

use std::future::Future;
use std::io;

use tokio::sync::{oneshot, watch};

/// Watches for every order to stop.
pub struct Shutdown {
    parent_gone: oneshot::Receiver<()>,
    signals: os::Signals,
    draining: watch::Sender<bool>,
}

/// Held by each listener and connection. After an interrupt, the process ends with the last one.
#[derive(Clone)]
pub struct Running(watch::Receiver<bool>);

impl Shutdown {
    /// Starts watching. It must be called inside the runtime.
    pub fn watch(exit_on_stdin_close: bool) -> io::Result<Self> {
        let (gone, parent_gone) = oneshot::channel();
        let orphaned = os::orphaned();
        // A plain thread, since a read of stdin inside the runtime cannot be cancelled.
        std::thread::Builder::new()
            .name("parent".into())
            .spawn(move || {
                if exit_on_stdin_close {
                    let _ = io::copy(&mut io::stdin(), &mut io::sink());
                } else {
                    orphaned();
                }
                let _ = gone.send(());
            })?;
        let signals = os::Signals::new()?;
        Ok(Self {
            parent_gone,
            signals,
            draining: watch::Sender::new(false),
        })
    }

    /// A token for a listener.
    pub fn running(&self) -> Running {
        Running(self.draining.subscribe())
    }

    /// Returns when the process should exit.
    pub async fn wait(mut self) {
        let os::Signals {
            terminate,
            interrupt,
        } = &mut self.signals;
        let drained = async {
            interrupt.recv().await;
            self.draining.send_replace(true);
            tokio::select! {
                () = self.draining.closed() => {}
                _ = interrupt.recv() => {}
            }
        };
        tokio::select! {
            _ = self.parent_gone => {}
            _ = terminate.recv() => {}
            () = drained => {}
        }
    }
}

impl Running {
    /// Runs `work`, unless the process starts to drain first.
    pub async fn unless_draining<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            output = work => Some(output),
            _ = self.0.wait_for(|&draining| draining) => None,
        }
    }
}

#[cfg(unix)]
mod os {
    use std::os::unix::process::parent_id;
    use std::time::Duration;

    use tokio::signal::unix::{Signal, SignalKind, signal};

    pub struct Signals {
        pub terminate: Signal,
        pub interrupt: Signal,
    }

    impl Signals {
        pub fn new() -> std::io::Result<Self> {
            Ok(Self {
                terminate: signal(SignalKind::terminate())?,
                interrupt: signal(SignalKind::interrupt())?,
            })
        }
    }

    /// A function that returns once today's parent has died.
    pub fn orphaned() -> impl FnOnce() {
        let parent = parent_id();
        move || {
            while parent_id() == parent {
                std::thread::sleep(Duration::from_secs(1));
            }
        }
    }
}

#[cfg(windows)]
mod os {
    use tokio::signal::windows::{CtrlC, CtrlClose, ctrl_c, ctrl_close};

    pub struct Signals {
        pub terminate: CtrlClose,
        pub interrupt: CtrlC,
    }

    impl Signals {
        pub fn new() -> std::io::Result<Self> {
            Ok(Self {
                terminate: ctrl_close()?,
                interrupt: ctrl_c()?,
            })
        }
    }

    /// Windows does not tell a process that its parent died.
    pub fn orphaned() -> impl FnOnce() {
        || loop {
            std::thread::park();
        }
    }
}
