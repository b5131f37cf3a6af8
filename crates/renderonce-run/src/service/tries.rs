//! The tries at one file of a render, for a run and for publishing alike. After each failure the
//! render is read again, for free, as the service may give a better URL, size or checksum.

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use renderonce_ledger::model::{Ending, File, FileState};
use renderonce_sume::{MediaFault, ReadFault, Wire, backoff, read};

use super::download::{Fetched, Wanted};
use super::{Call, Done, Fetcher};

const TRIES: u32 = 4;
/// A file that is known to be gone gets one reading and one more try, in case it is back.
const TRIES_IF_GONE: u32 = 2;

pub struct Tries {
    pub ending: Ending,
    /// Indexes of the ending's files. The last is being fetched.
    pub wanted: Vec<usize>,
    pub failures: u32,
    /// The next call reads the render, and not the file.
    pub is_reading_due: bool,
    pub reading: Reading,
}

/// What the last reading of a render showed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// It was not read, or the reading failed.
    Nothing,
    Files,
    /// The service no longer knows the render, so no better URL will come.
    Forgotten,
}

/// When to make the next call.
pub enum Next {
    Now,
    AfterFailure(MediaFault),
    /// The service is busy, for so long and this cause.
    AfterPause(Option<Duration>, String),
    Never(Result<Fetched, MediaFault>),
}

impl Tries {
    pub fn new(ending: Ending, wanted: Vec<usize>) -> Self {
        Self {
            ending,
            wanted,
            failures: 0,
            is_reading_due: false,
            reading: Reading::Nothing,
        }
    }

    pub fn current(&self) -> usize {
        self.wanted.last().copied().unwrap_or_default()
    }

    /// The next call for the current file, which belongs at `path`.
    pub fn call(&self, wire: &Wire, path: PathBuf) -> Call {
        if self.is_reading_due {
            return Call::Api(wire.fetch(self.ending.run_id.as_deref().unwrap_or_default()));
        }
        let file = self.ending.files[self.current()].clone();
        Call::Download(Wanted { file, path })
    }

    pub fn answered(&mut self, wire: &Wire, done: Done) -> Next {
        match done {
            Done::Downloaded(Ok(fetched)) => return Next::Never(Ok(fetched)),
            Done::Downloaded(Err(fault)) => {
                let is_gone = self.ending.files[self.current()].state == FileState::Gone;
                self.failures += 1;
                self.is_reading_due = self.failures < if is_gone { TRIES_IF_GONE } else { TRIES };
                return match self.is_reading_due {
                    true => Next::AfterFailure(fault),
                    false => Next::Never(Err(fault)),
                };
            }
            Done::Api(outcome) => match read(&outcome, |data| wire.read_render(data)) {
                Ok(render) => {
                    let fresh: Vec<File> = render.artifacts.into_iter().map(File::from).collect();
                    self.wanted
                        .iter()
                        .for_each(|&at| self.ending.relist(at, &fresh));
                    self.reading = Reading::Files;
                }
                Err(ReadFault::Busy(told, cause)) => return Next::AfterPause(told, cause),
                Err(ReadFault::NotFound(_)) => self.reading = Reading::Forgotten,
                Err(_) => self.reading = Reading::Nothing,
            },
            Done::Checked(_) | Done::Panicked(_) => {}
        }
        self.is_reading_due = false;
        Next::Now
    }
}

/// Whether the host has said that this URL gives nothing, so that waiting will not help.
pub fn is_lasting(fault: &MediaFault) -> bool {
    matches!(fault, MediaFault::Status(403 | 404 | 410))
}

impl Fetcher {
    /// Makes the tries at one file, and waits for each.
    pub fn fetch(&self, wire: &Wire, mut tries: Tries, path: &Path) -> Result<Fetched, MediaFault> {
        loop {
            let done = match tries.call(wire, path.to_owned()) {
                Call::Download(wanted) => Some(Done::Downloaded(self.download(wanted))),
                Call::Api(request) => self.ask(&request).map(Done::Api),
                _ => None,
            };
            match done.map(|done| tries.answered(wire, done)) {
                Some(Next::Never(outcome)) => return outcome,
                Some(Next::AfterFailure(fault)) if is_lasting(&fault) => {}
                Some(Next::AfterFailure(_)) => sleep(backoff(tries.failures, fastrand::f64())),
                _ => tries.is_reading_due = false,
            }
        }
    }
}
