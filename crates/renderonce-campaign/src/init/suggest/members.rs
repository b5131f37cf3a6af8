//! Choosing the item's title, price and picture.

use renderonce_catalog::{Error, Invalid, quoted};

use super::fields::{Candidate, Field, Fields};
use super::reading::take_sample;
use super::{Adviser, Suggestion};

/// Each try reads the whole file.
const MOST_FIELDS: usize = 2;

/// A member of the item, with the flag that overrules its choice.
struct Member {
    name: &'static str,
    flag: &'static str,
    is_wished: bool,
}

/// The suggestion as it grows, and the rows that are invalid under it.
struct Trial<'a> {
    adviser: &'a Adviser<'a>,
    suggestion: &'a mut Suggestion,
    invalid: Vec<Invalid>,
}

impl Adviser<'_> {
    /// Adds each member in a form that makes no more rows invalid, and returns those that are.
    pub(super) fn choose_members(
        &self,
        id: &[usize],
        suggestion: &mut Suggestion,
    ) -> Result<Vec<Invalid>, Error> {
        let invalid = self.read(&suggestion.source, &[])?.invalid().to_vec();
        let mut trial = Trial {
            adviser: self,
            suggestion,
            invalid,
        };
        let fields = Fields::of(self.sample);
        let title = trial.title(&fields, id[0])?;
        let of_the_title = (trial.suggestion.reasons.len(), trial.invalid.clone());
        trial.price(&fields)?;
        trial.picture(&fields, &[id, title.as_slice()].concat())?;
        if self.wishes.is_title_enough {
            trial.suggestion.reasons.truncate(of_the_title.0);
            return Ok(of_the_title.1);
        }
        Ok(trial.invalid)
    }
}

/// The wished field alone, or else the first few that were found.
fn shortlist<'a>(
    fields: &'a Fields<'_>,
    wish: Option<&str>,
    mut found: Vec<Candidate<'a>>,
) -> Result<Vec<Candidate<'a>>, Error> {
    let Some(wish) = wish else {
        found.truncate(MOST_FIELDS);
        return Ok(found);
    };
    let field = fields.wished(wish)?.ok_or_else(|| {
        Error::new(format!("the column {} is blank", quoted(wish)))
            .with_hint("name one that is filled")
    })?;
    Ok(vec![Candidate {
        field,
        is_guess: false,
    }])
}

impl Trial<'_> {
    fn expression(&self, owner: &str, field: &Field) -> String {
        self.adviser.sample.expression_of(owner, field.column) + &field.steps
    }

    fn say(&mut self, reason: String) {
        self.suggestion.reasons.push(reason);
    }

    /// The invalid rows with this member added, and the first of them that it is to blame for.
    fn attempt(&self, name: &str, form: &str) -> Result<(Vec<Invalid>, Option<Invalid>), Error> {
        let member = [(name.to_owned(), format!("{{{{ {form} }}}}"))];
        let catalog = self.adviser.read(
            &self.suggestion.source,
            &[&self.suggestion.members[..], &member].concat(),
        )?;
        let is_new = |found: &&Invalid| {
            self.invalid
                .binary_search_by_key(&found.row, |known| known.row)
                .is_err()
        };
        Ok((
            catalog.invalid().to_vec(),
            catalog.invalid().iter().find(is_new).cloned(),
        ))
    }

    fn add(&mut self, name: &str, form: &str) {
        self.suggestion
            .members
            .push((name.to_owned(), format!("{{{{ {form} }}}}")));
    }

    /// Takes the first form of the first candidate that works. A wish is granted in any case.
    fn choose<'f>(
        &mut self,
        member: &Member,
        candidates: &[Candidate<'f>],
        forms: impl Fn(&Self, &Field) -> Result<Vec<String>, Error>,
    ) -> Result<Option<&'f Field>, Error> {
        let Member {
            name,
            flag,
            is_wished,
        } = *member;
        for &Candidate { field, is_guess } in candidates {
            let (label, mut best) = (quoted(&field.label), None);
            for form in forms(self, field)? {
                let (invalid, obstacle) = self.attempt(name, &form)?;
                let works = obstacle.is_none();
                if works || best.is_none() {
                    best = Some((form, invalid, obstacle));
                }
                if works {
                    break;
                }
            }
            match best {
                Some((_, _, Some(found))) if !is_wished => {
                    self.say(format!(
                        "`{name}` cannot come from {label}, because on line {}, {}.",
                        found.line, found.message
                    ));
                }
                Some((form, invalid, _)) => {
                    self.add(name, &form);
                    self.invalid = invalid;
                    self.say(match (is_wished, is_guess) {
                        (true, _) => format!("`{name}` comes from {label}, as asked."),
                        (_, true) => format!("`{name}` comes from {label}, judged by its cells alone: `{flag}` names another column."),
                        _ => format!("`{name}` comes from {label}."),
                    });
                    return Ok(Some(field));
                }
                None => {}
            }
        }
        Ok(None)
    }

    /// Gives the title's column.
    fn title(&mut self, fields: &Fields<'_>, id: usize) -> Result<Option<usize>, Error> {
        let (sample, wish) = (self.adviser.sample, self.adviser.wishes.title);
        let candidates = shortlist(fields, wish, fields.titles())?;
        if let Some(first) = candidates.first() {
            self.mind_shared_families(first.field);
        }
        let (id_name, id) = (quoted(&sample.name(id)), sample.expression(id));
        let member = Member {
            name: "title",
            flag: "--title",
            is_wished: wish.is_some(),
        };
        let chosen = self.choose(&member, &candidates, |this, field| {
            let source = &this.suggestion.source;
            // Among families of one id, `where` has kept the first rows already.
            let has_parents = source
                .parent
                .as_ref()
                .is_some_and(|parent| source.id != [parent.as_str()]);
            let title = this.expression(if has_parents { "parent" } else { "row" }, field);
            let title = if field.is_long() {
                title + " | striptags | truncate(120)"
            } else {
                title
            };
            Ok(vec![title.clone(), format!("{title} | default({id})")])
        })?;
        let fallback = format!(" | default({id}) }}}}");
        let members = &self.suggestion.members;
        if let Some(field) =
            chosen.filter(|_| members.iter().any(|(_, it)| it.ends_with(&fallback)))
        {
            self.say(format!(
                "{} is blank in some rows, whose `title` is then only the id: fill it in, or leave them out with `where`.",
                quoted(&field.label)
            ));
        }
        if chosen.is_none() {
            let has_blanks = self.attempt("title", &id)?.1.is_some();
            self.add(
                "title",
                &if has_blanks {
                    format!("{id} | default('')")
                } else {
                    id
                },
            );
            self.say(format!("No column will do as a title, so `title` is only the id, {id_name}: name one with `--title`."));
        }
        Ok(chosen.map(|field| field.column))
    }

    /// Two products under one handle would both get the first one's title from `parent`.
    fn mind_shared_families(&mut self, title: &Field) {
        let (sample, source) = (self.adviser.sample, &mut self.suggestion.source);
        let family = (0..sample.width()).find(|&column| Some(sample.name(column)) == source.parent);
        let Some((first, second)) =
            family.and_then(|family| sample.disagreement(family, title.column))
        else {
            return;
        };
        let handle = quoted(&source.parent.take().unwrap_or_default());
        if source.filter != Some(sample.expression(title.column)) {
            source.fill_down.push(sample.name(title.column));
        }
        self.say(format!("Lines {first} and {second} share a {handle} but have their own titles, so each keeps its own."));
    }

    fn price(&mut self, fields: &Fields<'_>) -> Result<(), Error> {
        let wish = self.adviser.wishes.price;
        let candidates = shortlist(fields, wish, fields.prices())?;
        let member = Member {
            name: "price",
            flag: "--price",
            is_wished: wish.is_some(),
        };
        let chosen = self.choose(&member, &candidates, |this, field| {
            let form = |mark: &str| {
                format!(
                    "{} | number{mark} | optional",
                    this.expression("row", field)
                )
            };
            let mut forms = vec![form("")];
            if this.attempt("price", &forms[0])?.1.is_some() {
                // The other cells settle the decimal mark if they all read with one mark only.
                let [point, comma] = ["(decimal='.')", "(decimal=',')"].map(form);
                match (
                    this.attempt("price", &point)?.1,
                    this.attempt("price", &comma)?.1,
                ) {
                    (None, Some(_)) => forms.push(point),
                    (Some(_), None) => forms.push(comma),
                    _ => {}
                }
            }
            Ok(forms)
        })?;
        let Some(price) = chosen else {
            if candidates.is_empty() {
                self.say(
                    "`price` is left out, as no column looks like one: `--price` names it.".into(),
                );
            }
            return Ok(());
        };
        if let Some(sale) = fields.sale_price().filter(|sale| sale.label != price.label) {
            let [sale_price, price] = [sale, price].map(|field| self.expression("row", field));
            // Some shops write 0 where there is no sale.
            let both = match sale.has_zeros() {
                true => format!("({sale_price} if {sale_price} and {sale_price} > 0 else {price})"),
                false => format!("{sale_price} | default({price})"),
            };
            self.say(format!(
                "`price` leaves {} unused, though it is filled: to prefer it, begin with `{both}`.",
                quoted(&sale.label)
            ));
        }
        Ok(())
    }

    /// `texts` are the columns that must go on giving the text that they show.
    fn picture(&mut self, fields: &Fields<'_>, texts: &[usize]) -> Result<(), Error> {
        let Adviser {
            sample,
            folder,
            wishes,
            ..
        } = *self.adviser;
        let links: Vec<usize> = sample
            .links
            .iter()
            .copied()
            .filter(|column| !texts.contains(column))
            .collect();
        let source = &mut self.suggestion.source;
        source.links =
            (!links.is_empty()).then(|| links.iter().map(|&column| sample.name(column)).collect());
        let followed = source
            .links
            .as_ref()
            .map(|_| take_sample(folder, source))
            .transpose()?;
        let followed = followed.as_ref().map(Fields::of);
        let fields = followed.as_ref().unwrap_or(fields);

        let candidates = shortlist(fields, wishes.image, fields.pictures())?;
        let member = Member {
            name: "image_url",
            flag: "--image",
            is_wished: wishes.image.is_some(),
        };
        let chosen = match candidates.first() {
            // Paths are relative to the campaign, which is not written yet, so they cannot be tried.
            Some(&Candidate { field, .. }) if !field.has_urls() => {
                self.add(
                    "image_url",
                    &format!("{} | upload | optional", self.expression("row", field)),
                );
                self.say(format!("`image_url` uploads the files that {} names, which must be in the campaign's folder.", quoted(&field.label)));
                Some(field)
            }
            _ => self.choose(&member, &candidates, |this, field| {
                // Any row may have several, if not today then in the next export. `urls` takes a list too.
                let cell = this.expression("row", field);
                let cell = match field.steps.ends_with("[0]") {
                    true => cell.strip_suffix("[0]").unwrap_or(&cell),
                    false => &cell,
                };
                Ok(vec![format!("{cell} | urls | first | optional")])
            })?,
        };
        if candidates.is_empty() {
            self.say("`image_url` is left out, as no column holds pictures' URLs: `--image` names one, or one of local files.".into());
        }
        let link = chosen
            .filter(|field| links.contains(&field.column))
            .map(|field| sample.name(field.column));
        if let Some(link) = &link {
            self.say(format!(
                "`image_url` takes the addresses that the cells of {} link to.",
                quoted(link)
            ));
        }
        self.suggestion.source.links =
            (!sample.links.is_empty()).then(|| link.into_iter().collect());
        Ok(())
    }
}
