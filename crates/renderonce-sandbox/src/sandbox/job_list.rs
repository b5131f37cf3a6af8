//! The list of jobs. It covers the whole account, whichever API key asks, and holds no Format's run.

use serde_json::{Value, json};

use super::Sandbox;
use super::jobs::job_type;
use crate::books::Work;
use crate::wire::{Failure, field_error};

const DEFAULT_PAGE: usize = 20;
const LARGEST_PAGE: usize = 100;

impl Sandbox {
    pub(super) fn list_jobs(&self, query: &str) -> Result<Value, Failure> {
        let (mut limit, mut older) = (DEFAULT_PAGE, self.books.jobs.as_slice());
        let (mut wanted_status, mut wanted_type) = (None, None);
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let bad =
                |rule| Failure::invalid(vec![field_error(&[json!("query"), json!(name)], rule)]);
            match &*name {
                "limit" => {
                    let asked = value.parse().ok();
                    let asked = asked.filter(|limit| (1..=LARGEST_PAGE).contains(limit));
                    limit = asked.ok_or_else(|| bad("must be from 1 to 100"))?;
                }
                "starting_after" => {
                    let cursor = self.books.find_work(&value);
                    let end = cursor.and_then(|place| older.binary_search(&place).ok());
                    older = &older[..end.ok_or_else(|| bad("must be a `next_cursor`"))?];
                }
                "status" => wanted_status = Some(value),
                "type" => wanted_type = Some(value),
                _ => return Err(bad("is not a known parameter")),
            }
        }
        let is_listed = |job: &&Work| {
            let submission = self.submission_of(job);
            let (status, kind) = (self.status_word(job), job_type(submission.order.kind));
            !submission.forgotten
                && wanted_status.as_ref().is_none_or(|wanted| wanted == status)
                && wanted_type.as_ref().is_none_or(|wanted| wanted == kind)
        };
        let newest_first = older.iter().rev().map(|&place| &self.books.work[place]);
        let mut listed = newest_first.filter(is_listed);
        let page: Vec<&Work> = listed.by_ref().take(limit).collect();
        let mut data = json!({});
        data["jobs"] = page.iter().map(|job| self.job_view(job)).collect();
        if let (Some(last), Some(_)) = (page.last(), listed.next()) {
            data["next_cursor"] = last.id.as_str().into();
        }
        Ok(data)
    }
}
