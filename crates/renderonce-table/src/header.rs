//! The names of a catalog's columns, and which column a campaign means by a name.

use crate::Error;
use crate::cell::{tidy, trim};
use crate::error::{listed, nearest, quoted};

/// A column as a campaign names it, prepared for comparing.
#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub written: String,
    /// From the strictest likeness to the loosest. The first that fits any column decides, so
    /// that `row["Price ($)"]` and `row["Price (€)"]` differ though both are `price`.
    forms: [String; 3],
}

impl Name {
    /// A name in quotes: a header, a setting, or the subscript of `row`.
    pub fn new(written: &str) -> Self {
        let lower = tidy(written).to_lowercase();
        let spaced = lower.split_whitespace().collect::<Vec<_>>().join(" ");
        let words = lower
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let words: Vec<&str> = words.collect();
        Self {
            written: written.to_owned(),
            forms: [spaced, words.join("_"), words.concat()],
        }
    }

    /// A bare name in an expression, which cannot tell `Name` from `Name *`.
    pub fn variable(written: &str) -> Self {
        let mut name = Self::new(written);
        name.forms[0].clear();
        name
    }

    /// Lower case, each run of other characters one `_`, none at the ends.
    pub fn in_expressions(&self) -> &str {
        &self.forms[1]
    }

    /// Whether an export added this column.
    pub fn is_added(&self) -> bool {
        self.in_expressions().starts_with("renderonce_")
    }

    pub fn is_blank(&self) -> bool {
        self.forms.iter().all(String::is_empty)
    }

    /// The places of all `names` that this name may mean.
    pub fn among(&self, names: &[Name]) -> Vec<usize> {
        let alike = |(level, form): (usize, &String)| {
            let found: Vec<usize> = (0..names.len())
                .filter(|&i| names[i].forms[level] == *form)
                .collect();
            (!found.is_empty()).then_some(found)
        };
        self.forms
            .iter()
            .enumerate()
            .filter(|(_, form)| !form.is_empty())
            .find_map(alike)
            .unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The catalog, and its sheet if it has one, as messages name it.
    pub file: String,
    pub line: u64,
    pub names: Vec<Name>,
}

impl Header {
    /// Whether the file is a results sheet.
    pub fn is_of_results(&self) -> bool {
        self.names
            .iter()
            .any(|name| name.in_expressions() == "renderonce_status")
    }

    pub fn has(&self, name: &Name) -> bool {
        !self.find(name).is_empty()
    }

    /// A column with no name, such as the index that pandas writes, goes by `unnamed column 1`.
    fn find(&self, name: &Name) -> Vec<usize> {
        let mut found = name.among(&self.names);
        if found.is_empty()
            && let Some(number) = name.in_expressions().strip_prefix("unnamed_column_")
        {
            let column = number
                .parse()
                .ok()
                .and_then(|number: usize| number.checked_sub(1));
            found.extend(
                column.filter(|&column| self.names.get(column).is_some_and(Name::is_blank)),
            );
        }
        found
    }

    /// The column's name for a message or a setting.
    pub fn name(&self, column: usize) -> String {
        match &self.names[column] {
            name if name.is_blank() => format!("unnamed column {}", column + 1),
            name => trim(&name.written).to_owned(),
        }
    }

    /// The one column of this name.
    pub fn one(&self, name: &Name) -> Result<usize, Error> {
        let found = self.all(name)?;
        let [first, second, ..] = found[..] else {
            return Ok(found[0]);
        };
        let message = format!(
            "{} columns are named {}: {}",
            found.len(),
            quoted(&name.written),
            found
                .iter()
                .map(|&i| format!("{} (column {})", quoted(&self.names[i].written), i + 1))
                .take(5)
                .collect::<Vec<_>>()
                .join(", "),
        );
        let hint = if self.names[first].forms[0] == self.names[second].forms[0] {
            format!(
                "rename one of them, or choose in a template with `columns[{:?}][0]`",
                name.written
            )
        } else {
            format!(
                "give its full name, as in `row[{:?}]`",
                self.names[first].written
            )
        };
        Err(Error::at(&self.file, self.line, message).with_hint(hint))
    }

    /// Every column of this name, of which there is at least one.
    pub fn all(&self, name: &Name) -> Result<Vec<usize>, Error> {
        let found = self.find(name);
        if found.is_empty() {
            Err(self.lacks(name))
        } else {
            Ok(found)
        }
    }

    pub fn lacks(&self, name: &Name) -> Error {
        let is_variable = name.forms[0].is_empty();
        let names = self.names.iter().filter(|column| !column.is_blank());
        let names = names.map(|column| {
            if is_variable {
                column.in_expressions()
            } else {
                column.written.trim()
            }
        });
        let hint = match nearest(&name.written, names.clone()) {
            _ if is_variable && matches!(name.in_expressions(), "parent" | "children") => {
                "for families, name the column that their rows share in `parent` under [catalog]"
                    .into()
            }
            _ if is_variable && name.in_expressions() == "matrix" => {
                "add a [matrix] table, with a line such as `ratio = [\"1:1\", \"9:16\"]`".into()
            }
            _ if is_variable && name.in_expressions() == "upstream" => {
                "add an [upstream.NAME] table, with a line such as `campaign = \"../photos\"`"
                    .into()
            }
            Some(near) => format!("did you mean {}?", quoted(near)),
            None => format!("its columns are {}", listed(names)),
        };
        Error::new(format!(
            "{} has no column {}",
            self.file,
            quoted(&name.written)
        ))
        .with_hint(hint)
    }
}
