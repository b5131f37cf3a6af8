//! The `[item]` table, compiled so that a row's canonical JSON is written straight out.

use std::ops::Range;

use serde_json::Value;

use crate::template::{Attached, Compiler, Fault, Place, Template, Written};
use crate::{Error, Upload, limits};

pub(crate) struct Item(Node);

enum Node {
    /// Canonical JSON that is the same for every row.
    Literal(String),
    Template(Template),
    /// An object or an array. An object's members are sorted, and each has its `"name":` ready.
    Container {
        brackets: [char; 2],
        members: Vec<(String, Node)>,
    },
}

impl Item {
    pub(crate) fn compile(
        compiler: &mut Compiler,
        item: &Value,
        table: &str,
    ) -> Result<Self, Error> {
        Node::compile(compiler, item, table, 0).map(Self)
    }

    /// Appends the row's item to `out`.
    pub(crate) fn write(
        &self,
        place: Place<'_>,
        memo: &mut Memo,
        out: &mut String,
    ) -> Result<Attached, Fault> {
        let mut writer = Writer {
            place,
            memo,
            start: out.len(),
            out,
            attached: Attached::default(),
            placeholders: 0,
        };
        if writer.node(&self.0, 0)? == Written::Nothing {
            return Err(Fault::Row(
                "the whole item is left out: give it a member that is not optional".into(),
            ));
        }
        // Each hash will be replaced by its file's URL, wherever in the item it stands.
        if count_hashes(&writer.out[writer.start..], &writer.attached.uploads) > writer.placeholders
        {
            return Err(Fault::Row(
                "another member holds the SHA-256 of a file that `upload` sends: leave it out, or write `| upper` after it".into(),
            ));
        }
        Ok(writer.attached)
    }
}

impl Node {
    fn compile(
        compiler: &mut Compiler,
        value: &Value,
        setting: &str,
        depth: usize,
    ) -> Result<Self, Error> {
        if depth >= limits::NESTING && (value.is_array() || value.is_object()) {
            return Err(
                Error::new("the item is nested deeper than the limit of 64").with_setting(setting)
            );
        }
        let mut member = |label, value, setting: String| {
            Ok((label, Self::compile(compiler, value, &setting, depth + 1)?))
        };
        Ok(match value {
            Value::String(text) => Self::Template(compiler.template(setting, text)?),
            Value::Array(elements) => {
                let members = elements
                    .iter()
                    .enumerate()
                    .map(|(i, value)| member(String::new(), value, format!("{setting}[{i}]")));
                Self::Container {
                    brackets: ['[', ']'],
                    members: members.collect::<Result<_, Error>>()?,
                }
            }
            Value::Object(object) => {
                // Sorted here, because serde_json's `preserve_order` may be on.
                let mut sorted: Vec<_> = object.iter().collect();
                sorted.sort_by_key(|(name, _)| *name);
                let members = sorted.into_iter().map(|(name, value)| {
                    let mut label = String::new();
                    renderonce_keys::write_string(&mut label, name);
                    member(label + ":", value, format!("{setting}.{name}"))
                });
                Self::Container {
                    brackets: ['{', '}'],
                    members: members.collect::<Result<_, Error>>()?,
                }
            }
            other => Self::Literal(renderonce_keys::canonical(other).map_err(|error| {
                Error::new(format!("`{setting}`: {error}")).with_setting(setting)
            })?),
        })
    }
}

/// The members of one product's item that are the same in every combination, so that each is built once.
pub(crate) struct Memo {
    is_on: bool,
    text: String,
    /// By the template's number.
    members: Vec<Option<BuiltMember>>,
}

#[derive(Clone)]
struct BuiltMember {
    /// Where its JSON stands in the memo's text.
    json: Range<usize>,
    written: Written,
    attached: Option<Box<Attached>>,
}

impl Memo {
    pub(crate) fn new(is_on: bool) -> Self {
        Self {
            is_on,
            text: String::new(),
            members: Vec::new(),
        }
    }

    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.members.clear();
    }
}

struct Writer<'a> {
    place: Place<'a>,
    out: &'a mut String,
    start: usize,
    memo: &'a mut Memo,
    attached: Attached,
    /// How many hashes `upload` has written.
    placeholders: usize,
}

fn count_hashes(json: &str, uploads: &[Upload]) -> usize {
    uploads
        .iter()
        .map(|upload| json.matches(&upload.sha256).count())
        .sum()
}

impl Writer<'_> {
    fn node(&mut self, node: &Node, depth: usize) -> Result<Written, Fault> {
        match node {
            Node::Literal(json) => self.out.push_str(json),
            // The commonest case has no file to attach and nothing to remember.
            Node::Template(template)
                if (template.varies || !self.memo.is_on)
                    && let Some(written) = template.write_plain(self.place, self.out) =>
            {
                self.check_size(&template.setting)?;
                return Ok(written);
            }
            Node::Template(template) => {
                let start = self.out.len();
                let (written, attached) = self.member(template, depth)?;
                if let Some(attached) = attached {
                    self.placeholders += count_hashes(&self.out[start..], &attached.uploads);
                    self.attached.merge(*attached);
                }
                self.check_size(&template.setting)?;
                return Ok(written);
            }
            Node::Container {
                brackets: [open, close],
                members,
            } => {
                self.out.push(*open);
                let empty = self.out.len();
                for (label, member) in members {
                    let before = self.out.len();
                    if before > empty {
                        self.out.push(',');
                    }
                    self.out.push_str(label);
                    if self.node(member, depth + 1)? == Written::Nothing {
                        self.out.truncate(before);
                    }
                }
                self.out.push(*close);
                self.check_size("item")?;
            }
        }
        Ok(Written::Value)
    }

    fn member(
        &mut self,
        template: &Template,
        depth: usize,
    ) -> Result<(Written, Option<Box<Attached>>), Fault> {
        let Memo {
            is_on,
            text,
            members,
        } = &mut *self.memo;
        if let Some(Some(built)) = members.get(template.number) {
            self.out.push_str(&text[built.json.clone()]);
            return Ok((built.written, built.attached.clone()));
        }
        let start = self.out.len();
        let (written, attached) = template.write_json(self.place, depth, self.out)?;
        if *is_on && !template.varies {
            let from = text.len();
            text.push_str(&self.out[start..]);
            members.resize(members.len().max(template.number + 1), None);
            members[template.number] = Some(BuiltMember {
                json: from..text.len(),
                written,
                attached: attached.clone(),
            });
        }
        Ok((written, attached))
    }

    fn check_size(&self, setting: &str) -> Result<(), Fault> {
        if self.out.len() - self.start > limits::ITEM_BYTES {
            return Err(self.place.item_too_large(setting));
        }
        Ok(())
    }
}
