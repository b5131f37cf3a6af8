use std::fmt::Debug;
use std::path::PathBuf;

use renderonce_base::{Result, Scope};
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::Usd;
use tempfile::TempDir;
use url::Url;

use crate::history::History;
use crate::model::{
    Change, Claim, Decision, Ending, File, FileState, FirstSend, Kind, NewTake, Payload, Proof,
    Published, Quote, Settings, Step, TakeName, TakeState, TakeVerdict,
};
use crate::{Access, Ledger, Location};

pub(super) const ORIGIN: &str = "http://127.0.0.1:1";

/// Somewhere that has no ledger yet.
pub(super) struct Place {
    pub(super) location: Location,
    pub(super) folder: TempDir,
    /// Of a database of its own.
    pub(super) url: Option<Url>,
}

impl Place {
    pub(super) fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            location: Location::file(folder.path().join("ledger.sqlite")),
            folder,
            url: None,
        }
    }

    pub(super) fn postgres() -> Self {
        let name = format!("ledger_{:016x}", fastrand::u64(..));
        let mut url = admin_url();
        connect(&url)
            .batch_execute(&format!("CREATE DATABASE {name}"))
            .unwrap();
        url.set_path(&name);
        let folder = TempDir::new().unwrap();
        Self {
            location: Location::parse(url.as_str()),
            folder,
            url: Some(url),
        }
    }

    pub(super) fn open(&self, access: Access) -> Result<Ledger> {
        self.location.open(access, &Default::default())
    }

    pub(super) fn write(&self) -> Ledger {
        self.open(Access::Write).unwrap()
    }

    pub(super) fn read(&self) -> Ledger {
        self.open(Access::Read).unwrap()
    }

    pub(super) fn path(&self) -> PathBuf {
        self.location.path().unwrap().to_owned()
    }

    /// Goes behind the ledger's back.
    pub(super) fn sql(&self, sql: &str) {
        match &self.url {
            Some(url) => {
                connect(url)
                    .batch_execute(&format!("SET search_path = renderonce; {sql}"))
                    .unwrap();
            }
            None => rusqlite::Connection::open(self.path())
                .unwrap()
                .execute_batch(sql)
                .unwrap(),
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(url) = &self.url {
            let sql = format!("DROP DATABASE {} WITH (FORCE)", &url.path()[1..]);
            let _ = connect(&admin_url()).batch_execute(&sql);
        }
    }
}

fn admin_url() -> Url {
    let url = std::env::var("RENDERONCE_TEST_POSTGRES");
    url.expect("RENDERONCE_TEST_POSTGRES is set by checks/postgres.sh")
        .parse()
        .unwrap()
}

pub(super) fn connect(url: &Url) -> postgres::Client {
    postgres::Client::connect(url.as_str(), postgres::NoTls).unwrap()
}

/// Checks that `outcome` is an error with this code, a cure, and `words` in its message.
#[track_caller]
pub(super) fn assert_fails<T>(outcome: Result<T>, code: &str, words: &str) {
    let Err(error) = outcome else {
        panic!("expected `{code}` with {words:?}")
    };
    let is_right = error.code() == code && error.to_string().contains(words);
    assert!(
        is_right && error.hint().is_some(),
        "expected `{code}` with {words:?}: {error:?}"
    );
}

pub(super) fn scope() -> Scope {
    scope_of("bf26", "acme/promo")
}

pub(super) fn scope_of(campaign: &str, target: &str) -> Scope {
    Scope {
        campaign: campaign.into(),
        target: target.into(),
    }
}

pub(super) fn key(key: &str) -> IdempotencyKey {
    key.parse().unwrap()
}

pub(super) fn item(name: &str) -> Fingerprint {
    Fingerprint::of(name)
}

pub(super) fn payload(items: &[&str]) -> Payload {
    Payload {
        route: "/v1/queue".into(),
        body: items.join(","),
    }
}

/// Claims the first take of each item, for a row of the item's name.
pub(super) fn claim(items: &[&str]) -> Step {
    claim_take(items, 1)
}

pub(super) fn claim_take(items: &[&str], number: u32) -> Step {
    let takes = items.iter().zip(0..).map(|(&name, position)| NewTake {
        position,
        fingerprint: item(name),
        number,
        row_id: name.into(),
    });
    Step::Claim(Claim {
        payload: payload(items),
        items: items.len() as u32,
        takes: takes.collect(),
        at_ms: Some(900),
        quote: Some(Quote {
            settings: Settings(7),
            price: Usd::from_micros(10_000),
        }),
    })
}

pub(super) fn send() -> Step {
    send_at(1_000)
}

pub(super) fn send_at(at_ms: u64) -> Step {
    Step::CountUp {
        send: FirstSend {
            at_ms,
            sender: "ann".into(),
        },
        origin: ORIGIN.into(),
    }
}

pub(super) fn accept(id: &str) -> Step {
    accept_from(id, ORIGIN)
}

pub(super) fn accept_from(id: &str, origin: &str) -> Step {
    Step::Accept {
        service_id: id.into(),
        status_route: Some(format!("/v1/queue/{id}")),
        reply: "accepted".into(),
        origin: origin.into(),
    }
}

pub(super) fn note(error: &str, is_unreadable: bool) -> Step {
    Step::Note {
        error: error.into(),
        reply: Some(format!("<{error}>")),
        is_unreadable,
    }
}

pub(super) fn refuse(positions: &[u32]) -> Step {
    let named = positions
        .iter()
        .map(|&position| (position, "too long".into()))
        .collect();
    Step::Refuse {
        error: "invalid".into(),
        reply: "refused".into(),
        named,
    }
}

pub(super) fn conflict() -> Step {
    Step::Conflict {
        error: "another body".into(),
        reply: "conflict".into(),
    }
}

pub(super) fn artifact(size_bytes: Option<u64>) -> File {
    let artifact = serde_json::json!({"url": "http://127.0.0.1:1/a.png", "size_bytes": size_bytes});
    serde_json::from_value(artifact).unwrap()
}

pub(super) fn ending(position: u32, state: TakeState, micros: Option<u64>) -> Ending {
    Ending {
        position,
        state,
        run_id: Some(format!("run_{position}")),
        files: vec![artifact(None)],
        cost: micros.map(Usd::from_micros),
        is_cost_pending: micros.is_none(),
        charged_ms: micros.map(|_| 2_000),
        error: (state != TakeState::Done).then(|| "it broke".into()),
    }
}

pub(super) fn end(position: u32, state: TakeState, micros: Option<u64>) -> Step {
    Step::End {
        ending: ending(position, state, micros),
        reply: Some("ended".into()),
    }
}

pub(super) fn done(position: u32) -> Step {
    end(position, TakeState::Done, Some(400_000))
}

pub(super) fn charge(position: u32, micros: u64, at_ms: u64) -> Step {
    Step::Charge {
        position,
        cost: Some(Usd::from_micros(micros)),
        at_ms: Some(at_ms),
    }
}

/// Of the row `row`, on the take that the item `name` shows.
pub(super) fn decision(kind: Kind, row: &str, name: &str, at_ms: u64) -> Change {
    let decision = Decision::new(
        kind,
        "acme/promo",
        (row, item(name)),
        TakeName::shown_by(item(name)),
        at_ms,
    );
    let reason = (kind == Kind::Reject).then(|| "too\0 dark\n".into());
    Change::Decide(Decision { reason, ..decision }.into())
}

pub(super) fn verdict(name: &str, verdict: Option<TakeVerdict>, at_ms: u64) -> Change {
    decision(Kind::giving(verdict), name, name, at_ms)
}

pub(super) fn proof(settings: u64, micros: u64, at_ms: u64) -> Change {
    Change::Prove(Proof {
        settings: Settings(settings),
        price: Usd::from_micros(micros),
        at_ms,
    })
}

/// A file of the first take of the item `a`.
pub(super) fn published(file: u32, destination: &str, name: &str) -> Change {
    Change::Publish(Published {
        note: (file == 0).then(|| "jpeg".into()),
        row_id: "a".into(),
        item: item("a"),
        take: 1,
        file,
        destination: destination.into(),
        name: name.into(),
    })
}

/// Gives the first item one file that was downloaded and one that is gone.
pub(super) fn relist() -> Step {
    let fetched = File {
        checksum_sha256: Some("ab".repeat(32)),
        state: FileState::Fetched,
        is_plain_svg: true,
        ..artifact(Some(9))
    };
    let gone = File {
        state: FileState::Gone,
        ..artifact(None)
    };
    Step::Relist {
        position: 0,
        files: vec![fetched, gone],
    }
}

pub(super) fn changes(name: &str, steps: impl IntoIterator<Item = Step>) -> Vec<Change> {
    steps
        .into_iter()
        .map(|step| Change::Step(key(name), step))
        .collect()
}

/// Short ways to use [`scope`].
impl Ledger {
    pub(super) fn attempt(
        &mut self,
        key: &str,
        steps: impl IntoIterator<Item = Step>,
    ) -> Result<()> {
        self.apply(&scope(), &changes(key, steps))
    }

    #[track_caller]
    pub(super) fn go(&mut self, key: &str, steps: impl IntoIterator<Item = Step>) {
        self.attempt(key, steps).unwrap();
    }

    /// Each take as its row, number and state, with a `*` if it is marked.
    pub(super) fn takes(&mut self) -> Vec<String> {
        let history = History::read(self, &scope()).unwrap();
        let snapshot = &history.snapshot;
        let takes = snapshot.takes.iter().map(|take| {
            let mark = if history.is_marked(take) { "*" } else { "" };
            format!(
                "{} {} {:?}{mark}",
                snapshot.row_id(take),
                take.number,
                take.state
            )
        });
        takes.collect()
    }

    pub(super) fn all_endings(&mut self, scope: &Scope) -> Vec<(String, Ending)> {
        let mut all = Vec::new();
        self.endings(scope, |key, ending| all.push((key.to_owned(), ending)))
            .unwrap();
        all
    }

    /// The decisions, prices and published files, as the changes that would store them.
    pub(super) fn records(&mut self, scope: &Scope) -> Vec<Change> {
        let decisions = self.snapshot(scope).unwrap().decisions.into_iter();
        let mut published = self.published(scope).unwrap();
        published.sort_by_key(|it| it.name.clone());
        (decisions.map(|(_, it)| Change::Decide(it.into())))
            .chain(self.proofs(scope).unwrap().into_iter().map(Change::Prove))
            .chain(published.into_iter().map(Change::Publish))
            .collect()
    }

    /// In millionths of a dollar.
    pub(super) fn spent_since(&mut self, since_ms: u64) -> u64 {
        self.spent(&scope(), since_ms).unwrap().captured.micros()
    }

    /// All that the operations can tell of it.
    pub(super) fn everything(&mut self) -> impl PartialEq + Debug + use<> {
        let scopes = self.scopes().unwrap().into_iter().map(|(scope, accepted)| {
            let snapshot = self.snapshot(&scope).unwrap();
            let keys = snapshot
                .submissions
                .iter()
                .map(|submission| &submission.key);
            let payloads: Vec<_> = keys.map(|key| self.payload(&scope, key).unwrap()).collect();
            let records = self.records(&scope);
            (
                self.all_endings(&scope),
                scope,
                accepted,
                snapshot,
                payloads,
                records,
            )
        });
        (scopes.collect::<Vec<_>>(), self.origin().unwrap())
    }
}
