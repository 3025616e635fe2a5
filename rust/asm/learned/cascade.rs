//! The cascade: a chain of linear maps from gradient descriptors to moves of the shape.
//!
//! It is the supervised descent method (Xiong and De la Torre, 2013). The first stages see the
//! whole object and move it along the prior's modes. The last ones look at each landmark alone,
//! which needs far fewer images to learn, and let the prior join their answers.

use super::descriptor::Descriptor;
use super::examples::Trial;
use super::local_stage::LocalStage;
use super::prior::Prior;
use super::record::recorded;
use super::search::Search;
use super::whole_stage::WholeStage;
use crate::asm::Point;
use crate::rng::Rng;
use crate::{Result, Runtime};

/// The cells of the stages' descriptors, as shares of the diagonal.
const WHOLE_CELLS: [f64; 4] = [0.09, 0.065, 0.045, 0.03];
const LOCAL_CELLS: [f64; 3] = [0.032, 0.02, 0.012];

pub struct Cascade {
    whole: Vec<WholeStage>,
    local: Vec<LocalStage>,
}
recorded!(Cascade { whole, local });

impl Cascade {
    /// `pixel` is the side of a pixel as a share of the diagonal, and `roundness` the judge's.
    pub fn learn(
        trials: &[Trial],
        prior: &Prior,
        pixel: f64,
        roundness: f64,
        rng: &mut Rng,
        runtime: &Runtime,
    ) -> Result<Self> {
        // A round object hides its angle, so the angles of training are the best guide to it. Any
        // other is also shown in tipped pictures, and learns to trust its eyes.
        let tipped = 0.4 * ((0.5 - roundness) / 0.2).clamp(0.0, 1.0);
        let mut searches = runtime.map(trials, 20.0 * prior.mean.len() as f64, |trial| {
            let mut search = trial.search(prior, 1.0);
            search.view.clutter = Some(&trial.clutter);
            Ok(search)
        })?;
        for search in &mut searches {
            if rng.uniform() < tipped {
                search.upright = Point::cis(rng.between(-0.35, 0.35));
            }
        }
        let report = |searches: &[Search]| {
            let errors =
                trials.iter().zip(searches).filter_map(|(trial, s)| trial.errors(s).mean());
            let percent = 100.0 * errors.sum::<f64>() / trials.len() as f64;
            runtime.report(searches[0].rounds, WHOLE_CELLS.len() + LOCAL_CELLS.len(), percent)
        };

        let (mut whole, mut local) = (Vec::new(), Vec::new());
        for cell in WHOLE_CELLS {
            let descriptor = Descriptor::new(cell, 3, 0.6).no_finer_than(pixel);
            whole.push(WholeStage::learn(descriptor, trials, &mut searches, rng, runtime)?);
            report(&searches)?;
        }
        // Clutter would blur the fine detail that the local stages live on.
        searches.iter_mut().for_each(|search| search.view.clutter = None);
        for cell in LOCAL_CELLS {
            let descriptor = Descriptor::new(cell, 4, 0.3).no_finer_than(pixel);
            local.push(LocalStage::learn(descriptor, trials, &mut searches, runtime)?);
            report(&searches)?;
        }
        Ok(Self { whole, local })
    }

    pub fn check(&self, prior: &Prior) -> Result<()> {
        self.whole.iter().try_for_each(|stage| stage.check(prior))?;
        self.local.iter().try_for_each(|stage| stage.check(prior))
    }

    pub fn run(&self, search: &mut Search) {
        self.whole.iter().for_each(|stage| stage.run(search));
        self.local.iter().for_each(|stage| stage.run(search));
    }
}
