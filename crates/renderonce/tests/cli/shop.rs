//! A scratch folder with a campaign, a catalog, and a sandbox of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use renderonce_sandbox::{Server, Switches};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const API_KEY: &str = "sume_test_0123456789";
pub(crate) const FORMAT: &str =
    "format = \"acme/product-promo\"\nconcurrency = 4\nprice_usd = \"0.40\"";
pub(crate) const MODEL: &str = "model = \"gpt-image-2\"";

/// Where they are with no `receipts` setting.
pub(crate) const OWN_RECEIPTS: &str = "renderonce.receipts.jsonl";
pub(crate) const OWN_DECISIONS: &str = "renderonce.decisions.jsonl";

pub(crate) struct Shop {
    pub(crate) folder: TempDir,
    pub(crate) sandbox: Server,
}

/// What a command left behind.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Ids `S000` and up, titled `Item 0` and up.
pub(crate) fn catalog(rows: usize) -> String {
    let rows = (0..rows).map(|n| format!("S{n:03},Item {n},{},mugs\n", n % 7));
    format!("sku,title,stock,category\n{}", rows.collect::<String>())
}

/// A campaign with no downloads. `more` is further tables.
pub(crate) fn campaign(target: &str, more: &str) -> String {
    let member = if target.contains("model") {
        "prompt"
    } else {
        "input.title"
    };
    format!(
        "name = \"bf26\"\n\n[catalog]\npath = \"catalog.csv\"\nid = \"sku\"\n\n[target]\n{target}\n\n\
         [item]\n{member} = \"{{{{ title }}}}\"\n\n[results]\ndownload = false\n\n{more}\n"
    )
}

/// Waits for something that another process brings about.
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "never saw: {what}"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}

impl Shop {
    /// No files yet.
    pub(crate) fn empty() -> Self {
        let sandbox = Server::start(([127, 0, 0, 1], 0).into(), None, Switches::default()).unwrap();
        Self {
            folder: TempDir::new().unwrap(),
            sandbox,
        }
    }

    pub(crate) fn with(rows: usize, target: &str, more: &str) -> Self {
        let shop = Self::empty();
        shop.write("catalog.csv", catalog(rows));
        shop.write("renderonce.toml", campaign(target, more));
        shop
    }

    /// A Format campaign with the default chunks.
    pub(crate) fn new(rows: usize) -> Self {
        Self::with(rows, FORMAT, "")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// A file that starts as a PNG does, which is all that `upload` looks at.
    pub(crate) fn write_photo(&self, name: &str, content: &str) {
        self.write(name, [b"\x89PNG\r\n\x1a\n", content.as_bytes()].concat());
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces the first `old`, which must be there.
    pub(crate) fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no {old:?}");
        self.write(name, text.replacen(old, new, 1));
    }

    pub(crate) fn remove(&self, folder: &str) {
        fs::remove_dir_all(self.path(folder)).unwrap();
    }

    pub(crate) fn remove_file(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// With that, a repeated request is paid for again.
    pub(crate) fn lose_ledger_and_keys(&self) {
        self.remove(".renderonce");
        self.sandbox.forget_keys();
    }

    /// Rebuilds the ledger from its backup, after `edit` has changed each line of that.
    pub(crate) fn edit_ledger(&self, edit: impl Fn(&mut Value)) {
        self.json(&["ledger", "export", "backup.jsonl"]);
        let edited = |line: &str| {
            let mut line = serde_json::from_str(line).unwrap();
            edit(&mut line);
            format!("{line}\n")
        };
        let lines: String = self.read("backup.jsonl").lines().map(edited).collect();
        self.write("backup.jsonl", lines);
        self.remove(".renderonce");
        self.json(&["ledger", "import", "backup.jsonl"]);
        self.remove_file("backup.jsonl");
    }

    /// Changes what the ledger knows of each file of each render.
    pub(crate) fn edit_files(&self, edit: impl Fn(&mut Value)) {
        fn visit(value: &mut Value, edit: &impl Fn(&mut Value)) {
            match value {
                Value::Object(members) if members.contains_key("content_type") => edit(value),
                Value::Object(members) => members.values_mut().for_each(|it| visit(it, edit)),
                Value::Array(elements) => elements.iter_mut().for_each(|it| visit(it, edit)),
                _ => {}
            }
        }
        self.edit_ledger(|line| visit(line, &edit));
    }

    /// The binary in this folder, with nothing of the caller's environment, aimed at the sandbox.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_renderonce"));
        command
            .args(args)
            .current_dir(self.folder.path())
            .env_clear();
        command
            .env("SUME_API_BASE_URL", self.sandbox.url())
            .env("SUME_API_KEY", API_KEY);
        command.env("SUME_CLI_CONFIG_DIR", self.path("no-config"));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub(crate) fn call(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        self.call(&[&["--json"], args].concat()).exits(0).json()
    }

    /// Runs with `--yes` and `more`, expects `code`, and gives how many renders the bill grew by.
    #[track_caller]
    pub(crate) fn pay_with(&self, more: &[&str], code: i32) -> u64 {
        let before = self.sandbox.bill().renders;
        self.call(&[&["run", "--yes"], more].concat()).exits(code);
        self.sandbox.bill().renders - before
    }

    #[track_caller]
    pub(crate) fn pay(&self) -> u64 {
        self.pay_with(&[], 0)
    }

    /// The sandbox's bill, written as the command writes dollars.
    pub(crate) fn billed_usd(&self) -> String {
        renderonce_engine::Usd::from_micros(self.sandbox.bill().usd_micros).to_string()
    }

    /// The lines of `export results.jsonl`.
    pub(crate) fn results(&self) -> Vec<Value> {
        self.call(&["export", "results.jsonl"]).exits(0);
        self.read("results.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Starts a run, and kills it once the service has taken a submission whose answer has not left.
    pub(crate) fn kill_before_the_answer(&self) {
        self.kill_before_the_answer_to(&["run", "--yes"]);
    }

    pub(crate) fn kill_before_the_answer_to(&self, command: &[&str]) {
        let before = self.sandbox.bill().renders;
        self.sandbox
            .switch(|switches| switches.answer_delay_ms = 50_000);
        let mut run = self.spawn(command);
        wait_until("a submit", || self.sandbox.bill().renders > before);
        run.kill().unwrap();
        run.wait().unwrap();
        self.sandbox.switch(|switches| switches.answer_delay_ms = 0);
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Either stream holds `text`, wherever its lines are wrapped.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        let words: Vec<&str> = self
            .stdout
            .split_whitespace()
            .chain(self.stderr.split_whitespace())
            .collect();
        assert!(
            words.join(" ").contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
