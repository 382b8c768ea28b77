//! Runs builds and programs so that neither a hang nor Ctrl-C leaves a process behind.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use wait4::{ResUse, Wait4};

const POLLING: Duration = Duration::from_millis(50);

pub struct Watchdog {
    interrupted: Arc<AtomicBool>,
}

impl Watchdog {
    /// From here on, a signal to end only sets a flag.
    pub fn new() -> io::Result<Watchdog> {
        let interrupted = Arc::default();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
        }
        Ok(Watchdog { interrupted })
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    /// Past `limit`, or on a signal, the command and its children are killed, and that is an error.
    pub fn run(&self, command: &mut Command, limit: Duration) -> io::Result<ResUse> {
        let (start, child) = (Instant::now(), command.process_group(0).spawn()?);
        let group = Pid::from_child(&child);
        let (ended, end) = mpsc::channel();
        thread::spawn(move || ended.send(child.wait4()));
        let cause = loop {
            match end.recv_timeout(POLLING) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Disconnected) => {
                    unreachable!("the thread sends before it ends")
                }
                Err(_) if self.is_interrupted() => break io::ErrorKind::Interrupted,
                Err(_) if start.elapsed() > limit => break io::ErrorKind::TimedOut,
                Err(_) => {}
            }
        };
        // The group may have ended just now.
        _ = kill_process_group(group, Signal::KILL);
        _ = end.recv();
        Err(cause.into())
    }
}
