//! Mixtures to start from. Most come from centres: a row goes to the nearest, and each cluster
//! gives its own weight, mean and covariance.

use super::centres::{Seeding, Space, ranking};
use super::flaws::{Judge, pooled_deviation};
use super::maximize::maximize;
use super::scales::Scales;
use super::{Covariance, Fixed, Mixture, Source, Wanted};
use crate::Result;
use crate::rng::Rng;

/// How centres are chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Lloyd's algorithm from `Spread` centres.
    KMeans,
    /// Rows that lie far apart: k-means++.
    Spread,
    /// Random rows.
    Rows,
    /// The means of random parts of the data.
    Partition,
}

/// The parts of the start that the user gives.
#[derive(Clone)]
pub struct Given {
    /// Its other parts are placeholders.
    pub mixture: Mixture,
    pub parts: Fixed,
}

impl Given {
    pub(super) fn is_whole(&self) -> bool {
        self.parts.weights && self.parts.means && self.parts.covariances
    }

    /// The given parts, and the others from `start`.
    pub(super) fn complete(&self, start: Mixture) -> Mixture {
        let Self { mixture, parts } = self.clone();
        let pick = |is_given, given, own| if is_given { given } else { own };
        Mixture {
            weights: pick(parts.weights, mixture.weights, start.weights),
            means: pick(parts.means, mixture.means, start.means),
            whiteners: pick(parts.covariances, mixture.whiteners, start.whiteners),
            ..start
        }
    }
}

pub struct Starter<'a> {
    pub space: Space<'a>,
    pub scales: &'a Scales,
    pub judge: &'a Judge,
    pub covariance: Covariance,
    pub count: usize,
    pub rng: Rng,
}

impl Starter<'_> {
    /// Measures columns by their deviations within the components of an earlier fit.
    pub fn rescaled(mut self, earlier: &Mixture) -> Self {
        for (column, scale) in self.space.scales.iter_mut().enumerate() {
            let within = pooled_deviation(earlier, 0..earlier.count(), column).unwrap_or(*scale);
            // A column that others nearly determine must not drown them.
            *scale = within.max(0.05 * *scale).max(self.scales.least[column]);
        }
        self
    }

    /// Measures columns by a guess at those deviations.
    pub fn within(mut self) -> Self {
        self.space.scales.clone_from(&self.scales.within);
        self
    }

    pub fn fresh(mut self, method: Method) -> Result<Mixture> {
        let (space, rng) = (&self.space, &mut self.rng);
        let mut seed = |seeding| space.seed(Vec::new(), self.count, seeding, rng);
        let centres = match method {
            Method::KMeans => space.lloyd(seed(Seeding::Greedy)?)?.centres,
            Method::Spread => seed(Seeding::Spread)?,
            Method::Rows => seed(Seeding::Even)?,
            Method::Partition => {
                // Such means lie close to the overall mean, in random directions.
                let near =
                    space.means.repeat(self.count).into_iter().zip(space.scales.iter().cycle());
                space
                    .lloyd(near.map(|(mean, scale)| mean + 0.1 * scale * rng.normal()).collect())?
                    .centres
            }
        };
        self.clusters(centres)
    }

    /// A thorough k-means, for when there will be few other starts.
    pub fn thorough(mut self) -> Result<Mixture> {
        let seeds = self.space.seed(Vec::new(), self.count, Seeding::Greedy, &mut self.rng)?;
        let partition = self.space.breathe(self.space.lloyd(seeds)?, &mut self.rng)?;
        self.clusters(partition.centres)
    }

    /// k-means from the means of an earlier fit, with a new centre where one is needed most.
    pub fn relocated(mut self, earlier: &Mixture) -> Result<Mixture> {
        let kept = self.with_room(earlier)?.means;
        let seeds = self.space.seed(kept, self.count, Seeding::Greedy, &mut self.rng)?;
        self.clusters(self.space.lloyd(seeds)?.centres)
    }

    /// An earlier fit in which a component has budded a narrower one. No partition by nearest
    /// centres gives such a peak on a broad base.
    pub fn budded(mut self, earlier: &Mixture) -> Result<Mixture> {
        let (mut start, rng) = (self.with_room(earlier)?, &mut self.rng);
        while start.count() < self.count {
            // The shortest of exponential waits picks a host by its weight.
            let host = ranking(start.weights.iter().map(|weight| -rng.uniform().ln() / weight))[0];
            let place: Vec<_> = (0..start.dim).map(|_| 0.8 * rng.normal()).collect();
            let mut mean = vec![0.0; start.dim];
            start.unwhiten(host, &place, &mut mean);
            start.means.extend(mean);
            if start.covariance != Covariance::Tied {
                let to_a_third = 3f64.powf(1.0 / start.dim as f64);
                let whitener: Vec<_> =
                    start.whitener(host).iter().map(|it| it * to_a_third).collect();
                start.whiteners.extend(whitener);
            }
            start.weights.push(0.3 * start.weights[host]);
            start.weights[host] *= 0.7;
        }
        Ok(start)
    }

    /// A component on each row of the sample.
    pub fn atoms(&self) -> Mixture {
        let rows = (0..self.space.sample.count()).flat_map(|row| self.space.row(row));
        self.space.sharp(self.covariance, rows.collect())
    }

    /// The clusters around some centres, as a mixture.
    pub fn clusters(&self, centres: Vec<f64>) -> Result<Mixture> {
        let Space { sample, floor, runtime, .. } = self.space;
        let sharp = self.space.sharp(self.covariance, centres);
        let statistics = sample.statistics(&sharp, Wanted::Moments, runtime)?;
        let clusters = maximize(&sharp, &statistics, Fixed::default(), floor, runtime)?;
        let flaws = self.judge.inspect(&clusters, &statistics, sample.draws, runtime)?;
        let mut start = flaws.widened.unwrap_or(clusters);
        // A centre that won no rows gets a fair chance.
        for k in flaws.empty {
            start.weights[k] = 0.1 / start.count() as f64;
        }
        start.normalize();
        Ok(start)
    }

    /// An earlier fit with room for one more component.
    fn with_room(&mut self, earlier: &Mixture) -> Result<Mixture> {
        self.space.merged(earlier.clone(), self.count - 1, || self.rng.uniform().powi(2))
    }
}
