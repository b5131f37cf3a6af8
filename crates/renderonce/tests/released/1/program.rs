//! A program written for version 0.1.0 of the three promised crates. It names each of their
//! documented functions, fields and variants with the type that it had, so it stops compiling if a
//! later release changes one. Never edit it to make it compile.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use renderonce_engine as engine;
use renderonce_engine::{Campaign, Engine, Event, Observer, Plan, Rows, RunOptions, Usd};
use renderonce_keys as keys;
use renderonce_sandbox as sandbox;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Compiles if a struct has these fields.
macro_rules! fields {
    ($($owner:ty { $($field:ident: $type:ty),* $(,)? })*) => {$(
        let _ = |it: $owner| { $(let _: $type = it.$field;)* };
    )*};
}

/// Compiles if each of the types has these traits.
macro_rules! traits {
    ([$($bounds:tt)*]: $($type:ty),* $(,)?) => {{
        fn has<T: $($bounds)*>() {}
        $(has::<$type>();)*
    }};
}

struct Counter(usize);

impl Observer for Counter {
    fn confirm(&mut self, plan: &Plan) -> bool {
        plan.spends()
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Planned(plan) => self.0 += plan.renders,
            Event::Progress(progress) => assert!(progress.done <= progress.total),
            Event::Notice(text) => assert!(!text.is_empty()),
            Event::WaitingForLock | Event::Started => {}
            _ => {}
        }
    }
}

/// An observer needs no other method.
struct Willing;

impl Observer for Willing {
    fn confirm(&mut self, _: &Plan) -> bool {
        true
    }
}

#[test]
fn a_campaign_goes_from_init_to_backup() -> Outcome {
    let folder = tempfile::TempDir::new()?;
    let at = |name: &str| folder.path().join(name);
    std::fs::write(at("shop.csv"), "sku,title\nA-1,Mug\nA-2,Jug\n")?;
    let mut options = engine::InitOptions::default();
    options.model = Some("gpt-image-2".into());
    let made: engine::Initialized =
        Campaign::init(at("shop.csv"), at("renderonce.toml"), &options)?;
    let campaign: Campaign = Campaign::load(&made.path)?;
    let about: (&str, Option<Usd>) = (campaign.name(), campaign.price());
    assert_eq!(about, (made.name.as_str(), None));
    assert!(Path::is_dir(campaign.folder()) && Value::is_object(&Campaign::schema()));

    let switches = sandbox::Switches::default();
    let service = sandbox::Server::start("127.0.0.1:0".parse()?, None::<&Path>, switches)?;
    let origin: engine::Origin = service.url().parse()?;
    assert!(origin.is_loopback() && origin.to_string() != engine::Origin::SUME);
    let client = engine::Client::new(origin.clone(), Some(engine::ApiKey::new("any")?))?;
    assert_eq!(client.origin(), &origin);
    let engine = Engine::new(campaign)
        .with_ledger(&at("ledger.sqlite").to_string_lossy())
        .with_client(client)
        .in_sandbox(Some(&service.media_url()));

    let diagnosis: engine::Diagnosis = engine.doctor();
    diagnosis.check()?;
    let plan: Plan = engine.plan(&engine::Selection::default())?;
    plan.check(false)?;
    let (options, mut counter) = (RunOptions::default(), Counter(0));
    let summary: engine::Summary = engine.run(&options, &mut counter)?;
    assert_eq!((counter.0, summary.status.rows.done), (2, 2));

    let marked: [engine::Marked; 3] = [
        engine.retry(Rows::All)?,
        engine.keep(Rows::All)?,
        engine.redo(Rows::Ids(&["A-1".to_owned()]))?,
    ];
    assert_eq!(marked.map(|it| it.marked), [0, 0, 1]);
    engine.run(&options, &mut Willing)?;
    let row: engine::RowHistory = engine.show("A-1")?;
    assert_eq!((row.status.as_str(), row.takes.len()), ("done", 2));
    let status: engine::Status = engine.status()?;
    let bill: sandbox::Bill = service.bill();
    assert_eq!((bill.renders, service.renders().len()), (3, 3));
    assert_eq!(status.spent_usd, Usd::from_micros(bill.usd_micros));

    let canceled: engine::Canceled = engine.cancel()?;
    assert_eq!(canceled.canceled, 0);
    let outcome: Result<(), engine::Error> =
        engine.resolve("no-such-key", &engine::Resolution::Replay, &mut Willing);
    let error = outcome.unwrap_err().with_hint("look again");
    let about: (engine::ErrorKind, Option<&str>) = (error.kind(), error.hint());
    assert_eq!(about, (engine::ErrorKind::Input, Some("look again")));
    let _: &'static str = error.code();

    assert_eq!(engine.export(&at("results.csv"))?, 2_usize);
    let exported: engine::Backup = engine.export_ledger(&at("backup.jsonl"))?;
    let imported: engine::Backup = engine.import_ledger(&at("backup.jsonl"))?;
    assert_eq!((exported.submissions, imported.skipped), (3, 3));
    service.switch(|switches| switches.latency_ms = 1);
    service.forget(&service.renders()[0].id);
    Ok(())
}

#[test]
fn keys_are_made_and_a_sandbox_knows_them() -> Outcome {
    let item: Value = keys::parse_json(r#"{"input": {"title": "Mug"}}"#)?;
    let text: String = keys::canonical(&item)?;
    assert_eq!(text, keys::canonical_ascii(&item)?);
    let fingerprint = keys::Fingerprint::of(&text);
    const NONE: keys::Fingerprint = keys::Fingerprint::from_bytes([0; 32]);
    assert_ne!(fingerprint.as_bytes(), NONE.as_bytes());

    let mut rows = [("B", json!(2)), ("A", item)];
    let size = NonZeroUsize::MIN;
    let chunks: Vec<&[_]> = keys::chunks(&mut rows, keys::Cut::Fixed, size, |row| ("", row.0));
    let key = keys::batch_key("bf26", chunks[0].iter().map(|row| &row.1), 4_u32)?;
    assert_eq!(key.as_str(), "bf26-48ab86b7c07264cea4781bc1b724b5fa");
    assert_eq!(keys::Cut::Stable.apply(&rows, size, |row| row.0).len(), 2);
    assert_eq!(
        keys::named_key("bf26", "", 2_usize)?,
        "bf26-chunk-2".parse()?
    );
    let blank: keys::Error = keys::IdempotencyKey::new("").unwrap_err();
    assert_eq!(
        (blank.line(), blank),
        (None::<usize>, keys::Error::BlankKey)
    );

    let job = json!({"model": "gpt-image-2", "prompt": "a mug"});
    let (key, body) = (keys::job_key("mugs", &job)?, job.to_string());
    let submit = sandbox::Request {
        method: "POST",
        path: "/v1/image-router/generate",
        api_key: Some("any"),
        idempotency_key: Some(key.as_str().as_bytes()),
        body: body.as_bytes(),
    };
    let mut service = sandbox::Sandbox::new(sandbox::Switches::default());
    service.switches_mut().latency_ms = 5;
    for now_ms in [0_u64, 1] {
        let response: sandbox::Response = service.handle(now_ms, &submit);
        assert_eq!(response.status / 100, 2);
    }
    let renders: Vec<sandbox::Render> = service.renders(9);
    assert_eq!((renders.len(), service.bill(9).replays), (1, 1));
    service.forget(&renders[0].id);

    let mut total = Usd::ZERO + "0.40".parse::<Usd>()?.times(2_usize);
    total += [Usd::from_micros(1)].into_iter().sum();
    assert_eq!(total.micros(), 800_001_u64);
    Ok(())
}

const _FIELDS: fn() = || {
    use engine::*;

    fields! {
        InitOptions {
            id: Vec<String>, sheet: Option<String>, encoding: Option<String>,
            format: Option<String>, model: Option<String>,
        }
        Initialized { path: PathBuf, name: String, id: Vec<String>, rows: usize, reasons: Vec<String> }
        Diagnosis { checks: Vec<Check>, balance_usd: Option<Usd>, routes_line: Option<String> }
        Check {
            name: &'static str, verdict: Verdict, message: String, details: Vec<String>,
            hint: Option<String>,
        }
        Backup { submissions: u64, takes: u64, skipped: u64 }
        Selection { limit: Option<usize>, only: Vec<String> }
        RowCounts {
            total: usize, new: usize, changed: usize, again: usize, running: usize,
            in_doubt: usize, done: usize, failed: usize, invalid: usize,
        }
        Plan {
            campaign: String, target: String, sheet: Option<String>, rows: RowCounts,
            renders: usize, replays: usize, estimate_usd: Option<Usd>, submissions: Vec<Planned>,
            doubts: Vec<Doubt>, conflicts: Vec<Planned>, invalid: Vec<InvalidRow>,
            changes: Vec<ChangedRow>, warnings: Vec<String>, notes: Vec<String>,
        }
        Planned { key: String, items: usize, first_id: String, last_id: String }
        Doubt {
            key: String, items: usize, ids: Vec<String>, in_conflict: bool, needs_resolve: bool,
            reason: String,
        }
        InvalidRow { line: u64, id: String, message: String }
        ChangedRow { id: String, members: Vec<ChangedMember> }
        ChangedMember { member: String, old: Option<Value>, new: Option<Value> }
        Status {
            campaign: String, target: String, rows: RowCounts, submissions: SubmissionCounts,
            doubts: Vec<Doubt>, failures: Vec<FailedRow>, spent_usd: Usd, costs_unknown: u64,
        }
        SubmissionCounts {
            running: usize, finished: usize, in_doubt: usize, refused: usize, released: usize,
        }
        FailedRow { id: String, error: String }
        Summary {
            status: Status, submitted: usize, downloaded: usize, results: PathBuf,
            gallery: Option<PathBuf>, error: Option<Error>,
        }
        RowHistory {
            id: String, line: u64, status: RowStatus, item: Value, fingerprint: String,
            changes: Vec<ChangedMember>, takes: Vec<TakeHistory>,
        }
        TakeHistory {
            take: u32, fingerprint: String, key: String, status: RowStatus, marked: bool,
            urls: Vec<String>, cost_usd: Option<Usd>, error: Option<String>,
        }
        Marked { marked: usize, rows: RowCounts }
        Canceled { canceled: usize, not_canceled: Vec<FailedRow>, runner_active: bool }
        RunOptions {
            selection: Selection, max_renders: Option<usize>, max_usd: Option<Usd>,
            skip_invalid: bool, no_wait: bool, timeout: Option<Duration>, start_over: bool,
            stop: Arc<AtomicBool>,
        }
        Progress {
            total: usize, submitted: usize, done: usize, failed: usize, downloaded: usize,
            downloads_left: usize,
        }
        sandbox::Bill {
            renders: u64, paid_twice: u64, refunded: u64, usd_micros: u64, submits: u64,
            replays: u64, rate_limited: u64, queue_full: u64, estimates: u64, uploads: u64,
            downloads: u64, keys_at_media_host: u64, most_jobs_at_once: u64,
            most_queues_at_once: u64,
        }
        sandbox::Render {
            id: String, submission_id: String, index: usize, key: Option<String>, target: String,
            item: String, status: String, refunded: bool, usd_micros: u64, accepted_ms: u64,
            duration_ms: u64, url: Option<String>,
        }
        sandbox::Response {
            status: u16, headers: Vec<(&'static str, String)>, body: Vec<u8>, lost: bool,
        }
        sandbox::Switches {
            seed: u64, latency_ms: u64, uneven: bool, answer_delay_ms: u64, settle_ms: u64,
            fail_rate: f64, fail_matching: Option<String>, refuse_matching: Option<String>,
            lose_answer_rate: f64, busy_rate: f64, error_rate: f64, poll_status: Option<u16>,
            funds_usd: Option<String>, price_usd: String, charge_factor: f64, running_jobs: u32,
            queued_jobs: u32, writes_per_window: Option<u32>, rate_window_seconds: u32,
            key_lifetime_seconds: Option<u64>, cut_download_rate: f64,
            format_routes: Option<String>,
        }
    }
};

const _VARIANTS: fn() = || {
    use engine::ErrorKind as Kind;
    use engine::RowStatus::{Again, Changed, Done, Failed, InDoubt, Invalid, New, Running};
    use engine::{Resolution, Verdict};
    use keys::Error;

    let _ = engine::RowCounts::from_iter([
        New, Changed, Again, Running, InDoubt, Done, Failed, Invalid,
    ]);
    let _ = [
        Verdict::Ok,
        Verdict::Warning,
        Verdict::Failed,
        Verdict::Skipped,
    ];
    let _ = [Resolution::Release, Resolution::Id(String::new())];
    let _ = [
        Kind::Service,
        Kind::Storage,
        Kind::Credentials,
        Kind::Refused,
    ];
    let _ = [
        Kind::RowsFailed,
        Kind::TimedOut,
        Kind::Funds,
        Kind::Interrupted,
    ];
    let _ = [
        Error::PaddedKey,
        Error::LongKey(0_usize),
        Error::UnprintableKey(' '),
    ];
    let _ = [
        Error::BlankNamespace,
        Error::InexactNumber(String::new()),
        Error::TooDeep,
    ];
    let _ = |error| match error {
        Error::Json { line, message, .. } => Some::<(usize, String)>((line, message)),
        _ => None,
    };
};

const _TRAITS: fn() = || {
    use engine::*;
    use keys::{Cut, Fingerprint, IdempotencyKey};
    use sandbox::{Bill, Render, Request, Response, Sandbox, Server, Switches};

    traits!([Send + Sync]: Engine, Campaign, Client, ApiKey, Server);
    traits!([Send]: Sandbox);
    traits!([Debug]: Campaign, Server, Sandbox);
    traits!([Clone + Debug]: Client, ApiKey, Resolution);
    traits!([std::error::Error + Clone + Send + Sync + UnwindSafe + RefUnwindSafe]: Error, keys::Error);
    traits!([Clone + Debug + Serialize + Send + Sync + UnwindSafe + RefUnwindSafe]:
        Initialized, Diagnosis, Check, Plan, Planned, Doubt, InvalidRow, ChangedRow, ChangedMember,
        Status, FailedRow, Summary, RowHistory, TakeHistory, Marked, Canceled, Error);
    traits!([Clone + Debug + Default + Send + Sync + UnwindSafe + RefUnwindSafe]:
        InitOptions, Selection, RunOptions, Diagnosis, Canceled, Switches, Bill);
    traits!([Copy + Debug]: Rows<'static>, Event<'static>, Request<'static>, ErrorKind);
    traits!([Copy + Debug + Default + Eq]: Backup, RowCounts, SubmissionCounts, Progress, Cut, Usd);
    traits!([Copy + Serialize]: Backup, RowCounts, SubmissionCounts, RowStatus, Verdict, Usd);
    traits!([Clone + Debug + Eq]:
        ErrorKind, RowStatus, Verdict, Origin, keys::Error, Bill, Render, Response);
    traits!([Clone + Debug + Display + Ord + Hash]: Usd, Fingerprint, IdempotencyKey);
    traits!([Serialize + DeserializeOwned]: Bill, Render, Switches);
    traits!([Copy]: Fingerprint);
    traits!([AsRef<str>]: IdempotencyKey);
    traits!([Display]: Bill);
};
