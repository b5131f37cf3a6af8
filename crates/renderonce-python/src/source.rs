//! A campaign's settings, from which each call makes its engine, as each command does.

use std::path::{self, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::{fs, mem, process};

use pyo3::prelude::*;
use renderonce_engine::{Error, Hints, LedgerAt, MemoryRows, Need, Setup, SetupOptions, Waits};
use serde::Deserialize;

use crate::errors::{arguments, raise};
use crate::watch::{Watch, lock};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    path: PathBuf,
    sandbox: bool,
    ledger: Option<String>,
    base_url: Option<String>,
    api_key: Option<String>,
}

pub(crate) struct Source {
    options: SetupOptions,
    rows: Option<Arc<MemoryRows>>,
    /// The campaign's own file, where the options may name its folder.
    file: PathBuf,
    for_renders: Mutex<Option<Shared>>,
}

/// Single renders share an engine, and with it the rate limit.
struct Shared {
    process: u32,
    /// Of the campaign's file, when the engine was made.
    text: Option<Vec<u8>>,
    setup: Weak<Setup>,
    /// Keeps it between calls. A sandbox is not kept, as other processes wait for it.
    _kept: Option<Arc<Setup>>,
}

impl Source {
    pub(crate) fn new(options: &str, rows: Option<MemoryRows>) -> PyResult<Self> {
        let given: Options = arguments(options)?;
        // After a change of the working folder, a relative path would start an empty ledger.
        let fixed = |ledger: String| match path::absolute(&ledger) {
            Ok(path) if LedgerAt::from(&ledger).is_file() => path.to_string_lossy().into(),
            _ => ledger,
        };
        let options = SetupOptions {
            campaign: Some(given.path),
            sandbox: given.sandbox,
            base_url: given.base_url,
            api_key: given.api_key,
            ledger: given.ledger.map(fixed),
        };
        options.check().map_err(raise)?;
        let campaign = renderonce_engine::Campaign::load(options.campaign_path()).map_err(raise)?;
        Ok(Self {
            options,
            rows: rows.map(Arc::new),
            file: campaign.path,
            for_renders: Mutex::default(),
        })
    }

    pub(crate) fn options(&self) -> &SetupOptions {
        &self.options
    }

    pub(crate) fn hints(&self) -> Hints {
        Hints::new(&self.options)
    }

    pub(crate) fn open(&self, need: Need, watch: &Watch) -> Result<Setup, Error> {
        self.open_with(need, watch, &watch.waits)
    }

    fn open_with(&self, need: Need, watch: &Watch, waits: &Waits) -> Result<Setup, Error> {
        let mut campaign = renderonce_engine::Campaign::load(&self.file)?;
        if let Some(rows) = &self.rows {
            campaign.use_rows(rows.clone());
        }
        let mut setup = self.options.open(campaign, need, waits)?;
        // The call may have been interrupted while it waited for the sandbox.
        watch.waits.check()?;
        let hints = self.hints();
        setup.engine = (setup.engine).with_wording(move |it| crate::errors::word(it, &hints));
        setup.note.inspect(|note| watch.note(note));
        setup.warning.iter().for_each(|text| watch.warn(text));
        Ok(setup)
    }

    /// The shared engine, unless the campaign's file has been edited since.
    pub(crate) fn for_renders(&self, watch: &Watch) -> Result<Arc<Setup>, Error> {
        let (text, mut slot) = (fs::read(&self.file).ok(), lock(&self.for_renders));
        let shared = slot
            .as_ref()
            .filter(|it| it.process == process::id() && it.text == text);
        if let Some(setup) = shared.and_then(|it| it.setup.upgrade()) {
            return Ok(setup);
        }
        release(slot.take());
        let setup = Arc::new(self.open_with(Need::Account, watch, &Waits::default())?);
        *slot = Some(Shared {
            process: process::id(),
            text,
            setup: Arc::downgrade(&setup),
            _kept: setup.sandbox.is_none().then(|| setup.clone()),
        });
        Ok(setup)
    }

    /// Drops the shared engine. The next render makes another.
    pub(crate) fn close(&self) {
        release(
            self.for_renders
                .try_lock()
                .ok()
                .and_then(|mut slot| slot.take()),
        );
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.close();
    }
}

/// The connections that a fork has copied are still its parent's, and must not be closed.
fn release(shared: Option<Shared>) {
    mem::forget(shared.filter(|it| it.process != process::id()));
}
