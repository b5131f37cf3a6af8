//! Opening a campaign for its review page.

use super::Engine;
use crate::error::Result;
use crate::results::review::served::Review;

impl Engine {
    /// Reads the campaign for a review, which never speaks to the service.
    pub fn review(self) -> Result<Review> {
        Review::new(self.project)
    }
}
