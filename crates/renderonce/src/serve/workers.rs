//! The threads that see queued products through, whether or not their callers still wait.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

use renderonce_engine::{
    Engine, Error, ErrorKind, Event, OpenLedger, Product, RenderOptions, Rendered, runtime,
};
use renderonce_keys::Fingerprint;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};

use crate::Result;
use crate::listening::Log;

/// More than the largest account runs and queues at once.
const THREADS_MAX: u32 = 256;
/// With those that wait for a thread.
const PRODUCTS_MAX: usize = 2000;
const LEFTOVERS_EVERY: Duration = Duration::from_secs(2);
const STOP_POLL: Duration = Duration::from_millis(50);

/// How far a product's worker has come.
#[derive(Clone)]
pub(super) enum Stage {
    Queued,
    /// The service has it, or another caller is sending it.
    Sent,
    Over(Result<Rendered>),
}

type Work = (Arc<Product>, watch::Receiver<Stage>);

pub(super) struct Workers {
    engine: Arc<Engine>,
    _ledger: OpenLedger,
    options: RenderOptions,
    /// By the hash of their JSON. Callers who post the same share a worker.
    products: Mutex<HashMap<Fingerprint, Work>>,
    threads: Arc<Semaphore>,
    log: Log,
    last_told: Mutex<String>,
}

impl Workers {
    pub(super) fn new(engine: Arc<Engine>, stop: Arc<AtomicBool>, log: Log) -> Result<Arc<Self>> {
        let options = RenderOptions {
            stop,
            ..RenderOptions::default()
        };
        Ok(Arc::new(Self {
            _ledger: engine.keep_ledger_open(&options)?,
            engine,
            options,
            products: Mutex::default(),
            threads: Semaphore::new(THREADS_MAX as usize).into(),
            log,
            last_told: Mutex::default(),
        }))
    }

    fn products(&self) -> MutexGuard<'_, HashMap<Fingerprint, Work>> {
        self.products.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_full(&self) -> bool {
        self.products().len() >= PRODUCTS_MAX
    }

    /// Gives `product`, which is queued, a worker unless it has one. `room` is held until its end.
    pub(super) fn finish(
        self: &Arc<Self>,
        json: &str,
        product: Product,
        room: OwnedSemaphorePermit,
    ) -> Work {
        let (name, mut products) = (Fingerprint::of(json), self.products());
        let work = products.entry(name).or_insert_with(|| {
            let (product, stage) = (Arc::new(product), watch::Sender::new(Stage::Queued));
            let work = (product.clone(), stage.subscribe());
            let workers = self.clone();
            runtime::handle().spawn(async move {
                let outcome = workers.on_a_thread(product, stage.clone()).await;
                workers.products().remove(&name);
                stage.send_replace(Stage::Over(outcome));
                drop(room);
            });
            work
        });
        work.clone()
    }

    /// Not one of the runtime's blocking threads, which the downloads need.
    async fn on_a_thread(
        self: &Arc<Self>,
        product: Arc<Product>,
        stage: watch::Sender<Stage>,
    ) -> Result<Rendered> {
        let _turn = self.threads.acquire().await;
        let (workers, (ending, ended)) = (self.clone(), oneshot::channel());
        // Without a thread `ending` is dropped, and the product waits in the ledger.
        _ = thread::Builder::new().spawn(move || ending.send(workers.work(&product, &stage)));
        let broke_off = |_| Error::new(ErrorKind::Service, "bug", "the product's thread broke off");
        ended.await.map_err(broke_off)?
    }

    fn work(&self, product: &Product, stage: &watch::Sender<Stage>) -> Result<Rendered> {
        let mut hear = |event: Event<'_>| match event {
            Event::Progress(progress) if progress.submitted > 0 => mark_sent(stage),
            Event::Waiting => mark_sent(stage),
            event => self.tell(event),
        };
        let outcome = self.engine.finish(product, &self.options, &mut hear);
        match &outcome {
            Ok(rendered) => {
                for line in &rendered.results {
                    let status = line["status"].as_str().unwrap_or_default();
                    self.log
                        .line(&format!("{:.200}: {status}", line["id"].to_string()));
                }
            }
            Err(error) => {
                let id = serde_json::json!(product.id()).to_string();
                self.tell_of(&error.clone().within(format!("{id:.200}")));
            }
        }
        outcome
    }

    fn tell(&self, event: Event<'_>) {
        if let Event::Notice(text) | Event::Warning(text) = event {
            // Every look at a render that is stuck has the same to say.
            let mut last = self
                .last_told
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if std::mem::replace(&mut *last, text.to_owned()) != text {
                self.log.line(text);
            }
        }
    }

    fn tell_of(&self, error: &Error) {
        if error.kind() != ErrorKind::Interrupted {
            let hint = error.hint().map(|hint| format!(" ({hint})"));
            self.log
                .line(&format!("{error}{}", hint.unwrap_or_default()));
        }
    }

    /// From now on, takes up what dead callers have left in the ledger.
    pub(super) fn finish_leftovers(self: &Arc<Self>) -> io::Result<()> {
        let (workers, turn) = (self.clone(), self.threads.clone().try_acquire_owned());
        let sweep = move || {
            let (_turn, mut told) = (turn, None);
            let is_stopped = || workers.options.stop.load(Ordering::Relaxed);
            while !is_stopped() {
                let swept = workers
                    .engine
                    .finish_leftovers(&workers.options, &mut |it| workers.tell(it));
                // A fault that lasts is told of once.
                let fault = swept.as_ref().err().map(Error::to_string);
                if let Some(error) = swept.err().filter(|_| fault != told) {
                    workers.tell_of(&error);
                }
                told = fault;
                let pauses = 0..LEFTOVERS_EVERY.as_millis() / STOP_POLL.as_millis();
                pauses
                    .take_while(|_| !is_stopped())
                    .for_each(|_| thread::sleep(STOP_POLL));
            }
        };
        thread::Builder::new().spawn(sweep).map(drop)
    }

    /// Ends once no thread is at work.
    pub(super) async fn idle(&self) {
        _ = self.threads.acquire_many(THREADS_MAX).await;
    }
}

fn mark_sent(stage: &watch::Sender<Stage>) {
    stage.send_if_modified(|stage| matches!(std::mem::replace(stage, Stage::Sent), Stage::Queued));
}
