//! A trained model.

use ndarray::{Array1, Array2};

use super::cascade::Cascade;
use super::finder::Finder;
use super::judge::Judge;
use super::prior::Prior;
use super::profile::Profiles;
use super::query::Query;
use super::record::recorded;
use super::search::Search;
use super::{Record, Recorded};
use crate::asm::{Fit, Frame, Point, PoseBounds};
use crate::image::{Image, Mix};
use crate::{Result, Runtime, ensure};

pub enum Method {
    Profile(Profiles),
    Cascade(Cascade),
}

impl Method {
    pub fn run(&self, search: &mut Search) {
        match self {
            Self::Profile(profiles) => profiles.run(search),
            Self::Cascade(cascade) => cascade.run(search),
        }
    }
}

impl Recorded for Method {
    fn to_record(&self) -> Record {
        let field = match self {
            Self::Profile(profiles) => ("profile".into(), profiles.to_record()),
            Self::Cascade(cascade) => ("cascade".into(), cascade.to_record()),
        };
        Record::Fields([field].into())
    }

    fn from_record(record: &Record) -> Result<Self> {
        match record {
            Record::Fields(fields) if fields.contains_key("profile") => {
                record.field("profile").map(Self::Profile)
            }
            _ => record.field("cascade").map(Self::Cascade),
        }
    }
}

pub struct Locator {
    pub(super) mix: Mix,
    pub(super) prior: Prior,
    pub(super) method: Method,
    pub(super) judge: Judge,
    pub(super) finder: Finder,
    /// The modes of the training shapes, in which a fit's parameters are given.
    pub modes: Array2<f64>,
    /// Their variances, in square pixels at the mean size.
    pub variances: Array1<f64>,
    /// The mean diagonal and centre in training, which make the pose that counts as the identity.
    pub(super) size: f64,
    pub(super) centre: [f64; 2],
    /// The ranges of the diagonal and of the angle in training.
    pub(super) sizes: [f64; 2],
    pub(super) angles: [f64; 2],
    /// See [`Judge::roundness`].
    pub(super) roundness: f64,
}
recorded!(Locator {
    mix,
    prior,
    method,
    judge,
    finder,
    modes,
    variances,
    size,
    centre,
    sizes,
    angles,
    roundness
});

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub bounds: PoseBounds,
    pub history: bool,
}

impl Locator {
    /// Reads a saved model, and refuses one whose parts do not agree.
    pub fn restore(record: &Record) -> Result<Self> {
        let model = Self::from_record(record)?;
        match &model.method {
            Method::Profile(profiles) => profiles.check(&model.prior)?,
            Method::Cascade(cascade) => cascade.check(&model.prior)?,
        }
        model.judge.check(&model.prior)?;
        model.finder.check()?;
        let within =
            |[low, high]: [f64; 2], least, most| least <= low && low <= high && high <= most;
        let sound = model.modes.dim() == (model.variances.len(), 2 * model.prior.mean.len())
            && within(model.sizes, 0.1, 1e7)
            && within([model.size; 2], 0.1, 1e7)
            && within(model.angles, -4.0, 4.0);
        ensure!(sound, "its modes or its range of poses make no sense");
        Ok(model)
    }

    /// See [`Judge::has_learned`].
    pub fn has_learned(&self) -> bool {
        self.judge.has_learned()
    }

    /// The mean shape, where it lay on average in training.
    pub fn mean(&self) -> Vec<Point> {
        self.usual().place(&self.prior.mean)
    }

    pub fn locate(
        &self,
        image: &Image,
        start: Option<&[Point]>,
        options: &Options,
        runtime: &Runtime,
    ) -> Result<Fit> {
        image.check_for(self.mix, "image")?;
        let scale = options.bounds.scale.map(|range| range.map(|scale| scale * self.size));
        let options = Options { bounds: PoseBounds { scale, ..options.bounds }, ..*options };
        let query = Query { model: self, image, options, runtime };
        let (best, fallback) = match start {
            Some(start) => (query.near(start)?, start.to_vec()),
            None => {
                let middle =
                    Point::new(image.width() as f64 - 1.0, image.height() as f64 - 1.0) / 2.0;
                let frame = options
                    .bounds
                    .limit_frame(Frame { origin: middle, ..self.usual() }, Point::ZERO);
                (query.anywhere()?, frame.place(&self.prior.mean))
            }
        };
        Ok(best.map_or_else(|| self.unmoved(fallback), |attempt| attempt.fit))
    }

    /// [`Self::locate`] on all threads. `first` is the number of the first image, for messages.
    pub fn locate_many(
        &self,
        work: &[(Image, Option<Vec<Point>>)],
        first: usize,
        options: &Options,
        runtime: &Runtime,
    ) -> Result<Vec<Fit>> {
        runtime.map(work.iter().enumerate(), 1e5, |(index, (image, start))| {
            let fit = self.locate(image, start.as_deref(), options, runtime);
            fit.map_err(|error| error.within(&format!("images[{}]", first + index)))
        })
    }

    fn usual(&self) -> Frame {
        Frame { factor: self.size.into(), origin: Point::new(self.centre[0], self.centre[1]) }
    }

    /// The fit that stands on `shape` with no support from the image.
    pub(super) fn unmoved(&self, shape: Vec<Point>) -> Fit {
        let frame = Frame::of(&shape, &self.prior.mean);
        let own = frame.inverse().place(&shape);
        let gaps: Vec<_> =
            own.iter().zip(&self.prior.mean).map(|(p, m)| [p.re - m.re, p.im - m.im]).collect();
        Fit {
            pose: frame.after(&self.usual().inverse()).into(),
            parameters: (self.modes.dot(&ndarray::aview1(gaps.as_flattened())) * self.size)
                .to_vec(),
            n_iter: 0,
            converged: false,
            ok: false,
            confidence: vec![0.0; shape.len()],
            history: Vec::new(),
            shape,
        }
    }

    /// The angles of training, widened.
    pub(super) fn likely_angles(&self) -> [f64; 2] {
        [self.angles[0] - 0.35, self.angles[1] + 0.35]
    }
}
