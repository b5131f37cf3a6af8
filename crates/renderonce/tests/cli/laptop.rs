//! A clone of the shop's git repository, with a ledger and an API key of its own.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::shop::{Ran, Shop};

pub(crate) struct Laptop<'a> {
    shop: &'a Shop,
    name: &'a str,
}

impl<'a> Laptop<'a> {
    /// Puts the shop's campaign into a new repository, with the manual's settings for git.
    pub(crate) fn first(shop: &'a Shop, name: &'a str) -> Self {
        git(
            shop,
            ".",
            "init --quiet --bare --initial-branch main shop.git",
        );
        let laptop = Self::clone(shop, name);
        laptop.write("renderonce.toml", shop.read("renderonce.toml"));
        laptop.write("catalog.csv", shop.read("catalog.csv"));
        laptop.write(".gitignore", ".renderonce/\nout/\nresults.jsonl\n");
        laptop.write(".gitattributes", "*.jsonl merge=union\n");
        laptop.push();
        laptop
    }

    pub(crate) fn clone(shop: &'a Shop, name: &'a str) -> Self {
        git(shop, ".", &format!("clone --quiet shop.git {name}"));
        Self { shop, name }
    }

    pub(crate) fn commit(&self) {
        git(self.shop, self.name, "add --all");
        git(
            self.shop,
            self.name,
            "commit --quiet --allow-empty --message Render",
        );
    }

    pub(crate) fn push(&self) {
        self.commit();
        git(self.shop, self.name, "push --quiet origin HEAD:main");
    }

    pub(crate) fn pull(&self) {
        self.commit();
        git(
            self.shop,
            self.name,
            "pull --quiet --no-rebase --no-edit origin main",
        );
    }

    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        self.shop.read(&self.file(name))
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.shop.write(&self.file(name), content);
    }

    pub(crate) fn edit(&self, name: &str, old: &str, new: &str) {
        self.shop.edit(&self.file(name), old, new);
    }

    /// The names of the files that it has downloaded.
    pub(crate) fn media(&self) -> Vec<String> {
        let files = fs::read_dir(self.shop.path(&self.file("out/media"))).unwrap();
        let name = |file: fs::DirEntry| file.file_name().into_string().unwrap();
        let mut names: Vec<String> = files.map(|file| name(file.unwrap())).collect();
        names.sort();
        names
    }

    /// Runs the command with these words.
    pub(crate) fn call(&self, words: &str) -> Ran {
        let mut command = self.shop.command(&words.split(' ').collect::<Vec<_>>());
        command.current_dir(self.shop.path(self.name));
        command.env("SUME_API_KEY", format!("sume_test_of_{}", self.name));
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn json(&self, words: &str) -> Value {
        self.call(&format!("--json {words}")).exits(0).json()
    }

    /// Gives how many renders the bill grew by.
    #[track_caller]
    pub(crate) fn pay(&self, flags: &str) -> u64 {
        let before = self.shop.sandbox.bill().renders;
        self.call(format!("run --yes {flags}").trim()).exits(0);
        self.shop.sandbox.bill().renders - before
    }

    /// The lines of an export.
    #[track_caller]
    pub(crate) fn results(&self) -> Vec<Value> {
        self.call("export results.jsonl").exits(0);
        let lines = self.read("results.jsonl");
        lines.lines().map(|line| line.parse().unwrap()).collect()
    }
}

/// With none of the caller's settings.
#[track_caller]
fn git(shop: &Shop, folder: &str, words: &str) {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .current_dir(shop.path(folder))
        .args(["-c", "user.name=Shop", "-c", "user.email=shop@example.com"])
        .args(words.split(' '));
    Ran::from(git.output().unwrap()).exits(0);
}
