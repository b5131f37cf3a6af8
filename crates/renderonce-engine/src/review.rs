//! Opening a campaign for its review page.

use renderonce_base::Result;
use renderonce_review::served::Review;

use crate::Engine;

impl Engine {
    /// Reads the campaign for a review, which never speaks to the service.
    pub fn review(self) -> Result<Review> {
        Review::new(self.project)
    }
}
