//! Which shapes are likely: a Gaussian over the training modes and over smooth deformations.
//!
//! A few dozen shapes never show all that an object can do, so a hard cut of the modes would
//! itself be an error. Smooth deformations of small variance leave room for the rest.

use ndarray::{Array1, Array2, Axis, concatenate, s};

use super::matrix::Matrix;
use super::{Record, Recorded};
use crate::asm::Point;
use crate::linalg::product;
use crate::shape::pca::{Components, Keep, analyse};
use crate::{Result, Runtime, ensure};

/// Two shifts, a scaling and a turn. They lead the basis, and the prior leaves them free.
pub const RIGID: usize = 4;
const MAX_MODES: usize = 80;
/// The deviation of the smooth deformations at each landmark, as a share of the diagonal.
const SLACK: f64 = 0.007;

pub struct Prior {
    /// Centred, with a diagonal of 1.
    pub mean: Vec<Point>,
    /// Orthonormal rows over `x0, y0, x1, ..`, by falling variance.
    basis: Matrix,
    transposed: Matrix,
    pub variances: Array1<f32>,
}

/// What the image says of one landmark.
#[derive(Clone, Copy)]
pub struct Proposal {
    pub point: Point,
    /// The inverse covariance of `point`, as `[xx, xy, yy]`.
    pub precision: [f32; 3],
}

impl Prior {
    pub fn learn(mean: Vec<Point>, sample: &Components, runtime: &Runtime) -> Result<Self> {
        let modes = &sample.modes * &sample.variances.sqrt().insert_axis(Axis(1));
        let broad = in_x_and_y(bumps(&mean, 0.2, 24)) * SLACK;
        let narrow = in_x_and_y(bumps(&mean, 0.05, 96)) * (0.55 * SLACK);
        let mut factor = concatenate![Axis(0), modes, broad, narrow];
        let rigid = rigid_moves(&mean);
        factor -= &product(product(factor.view(), rigid.t()).view(), rigid.view());
        // The rows and their negatives have mean zero and, so scaled, the covariance `factorᵀ factor`.
        let rows = concatenate![Axis(0), factor, -&factor] * (factor.nrows() as f64 - 0.5).sqrt();
        let count = (2 * mean.len()).min(MAX_MODES) - RIGID;
        let free = analyse(rows.view(), Keep::AtMost(count), runtime)?;
        let kept = free.variances.iter().take_while(|&&variance| variance > 1e-10).count();
        let basis = concatenate![Axis(0), rigid, free.modes.slice(s![..kept, ..])];
        let basis = Matrix::rounded(basis.mapv(|value| value as f32).view());
        let variances =
            [mean.len() as f64; RIGID].into_iter().chain(free.variances).take(RIGID + kept);
        let variances = variances.map(|variance| variance as f32).collect();
        Ok(Self { mean, transposed: basis.transposed(), basis, variances })
    }

    pub fn modes(&self) -> usize {
        self.variances.len()
    }

    /// How far each landmark strays from the mean, as a root mean square.
    pub fn deviations(&self) -> Array1<f64> {
        let squares = self.basis.to_array().slice(s![RIGID.., ..]).pow2();
        let variances = self.variances.slice(s![RIGID..]).dot(&squares);
        variances.exact_chunks(2).into_iter().map(|both| f64::from(both.sum()).sqrt()).collect()
    }

    /// The coefficients of `shape - origin` on the first `modes` modes.
    pub fn project(&self, shape: &[Point], origin: &[Point], modes: usize) -> Vec<f32> {
        let gaps: Vec<_> = shape.iter().zip(origin).map(|(p, q)| single(p - q)).collect();
        let mut coefficients = vec![0.0; modes];
        self.transposed.apply(gaps.as_flattened(), &mut coefficients);
        coefficients
    }

    /// `origin` moved along the leading modes.
    pub fn deform(&self, origin: &[Point], coefficients: &[f32]) -> Vec<Point> {
        let mut moves = vec![[0.0; 2]; origin.len()];
        self.basis.apply(coefficients, moves.as_flattened_mut());
        origin.iter().zip(moves).map(|(p, [x, y])| p + Point::new(x.into(), y.into())).collect()
    }

    /// Whether a shape of the model's frame is more than a copy of the mean.
    pub fn is_distinct(&self, shape: &[Point]) -> bool {
        let squares: f64 = shape.iter().zip(&self.mean).map(|(p, m)| (p - m).norm_sqr()).sum();
        squares > 0.01 * f64::from(self.variances.slice(s![RIGID..]).sum())
    }

    /// The nearest shape that is within four deviations on every mode.
    pub fn plausible(&self, shape: &[Point]) -> Vec<Point> {
        let mut coefficients = self.project(shape, &self.mean, self.modes());
        for (coefficient, variance) in coefficients.iter_mut().zip(&self.variances) {
            *coefficient = coefficient.clamp(-4.0 * variance.sqrt(), 4.0 * variance.sqrt());
        }
        self.deform(&self.mean, &coefficients)
    }

    /// The likeliest shape of `modes` modes given the proposals, approached from `shape` by `steps`
    /// steps of preconditioned conjugate gradients. Their cost grows only linearly with the landmarks.
    pub fn settle(
        &self,
        shape: &[Point],
        proposals: &[Proposal],
        modes: usize,
        steps: usize,
    ) -> Vec<Point> {
        let modes = modes.min(self.modes());
        let stiffness: Vec<f32> = self.variances.iter().take(modes).map(|v| v.recip()).collect();
        let pull: f32 = proposals.iter().map(|p| p.precision[0] + p.precision[2]).sum();
        let ease: Vec<f32> =
            stiffness.iter().map(|s| (s + pull / (2 * shape.len()) as f32).recip()).collect();
        // `force = Bᵀ W moves`, for the basis B and the proposals' precisions W.
        let push = |moves: &mut [[f32; 2]], force: &mut [f32]| {
            for ([x, y], Proposal { precision: [xx, xy, yy], .. }) in
                moves.iter_mut().zip(proposals)
            {
                (*x, *y) = (xx * *x + xy * *y, xy * *x + yy * *y);
            }
            self.transposed.apply(moves.as_flattened(), force);
        };

        let mut solution = self.project(shape, &self.mean, modes);
        let start = self.deform(&self.mean, &solution);
        let mut moves: Vec<_> =
            proposals.iter().zip(start).map(|(p, q)| single(p.point - q)).collect();
        let [mut residual, mut direction, mut response, mut eased] =
            [(); 4].map(|()| vec![0.0; modes]);
        push(&mut moves, &mut residual);
        (0..modes).for_each(|i| residual[i] -= stiffness[i] * solution[i]);
        let mut last_size = f32::INFINITY;
        for _ in 0..steps {
            (0..modes).for_each(|i| eased[i] = ease[i] * residual[i]);
            let size = dot(&eased, &residual);
            if size < 1e-6 {
                break;
            }
            (0..modes).for_each(|i| direction[i] = eased[i] + size / last_size * direction[i]);
            self.basis.apply(&direction, moves.as_flattened_mut());
            push(&mut moves, &mut response);
            (0..modes).for_each(|i| response[i] += stiffness[i] * direction[i]);
            let length = size / dot(&direction, &response);
            (0..modes).for_each(|i| solution[i] += length * direction[i]);
            (0..modes).for_each(|i| residual[i] -= length * response[i]);
            last_size = size;
        }
        self.deform(&self.mean, &solution)
    }
}

impl Recorded for Prior {
    fn to_record(&self) -> Record {
        let fields = [
            ("mean".into(), self.mean.to_record()),
            ("basis".into(), self.basis.to_record()),
            ("variances".into(), self.variances.to_record()),
        ];
        Record::Fields(fields.into())
    }

    fn from_record(record: &Record) -> Result<Self> {
        let (mean, basis): (Vec<Point>, Matrix) = (record.field("mean")?, record.field("basis")?);
        let variances: Array1<f32> = record.field("variances")?;
        let sized = basis.dim() == (variances.len(), 2 * mean.len()) && variances.len() >= RIGID;
        let unit = (crate::asm::diagonal(&mean) - 1.0).abs() < 1e-6;
        ensure!(sized && unit && variances.iter().all(|&v| v > 0.0), "its parts do not agree");
        Ok(Self { mean, transposed: basis.transposed(), basis, variances })
    }
}

fn single(point: Point) -> [f32; 2] {
    [point.re as f32, point.im as f32]
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    ndarray::aview1(a).dot(&ndarray::aview1(b))
}

/// Rows over `x0, y0, x1, ..`, each from one function of the landmark's number.
pub fn rows_of(
    count: usize,
    landmarks: usize,
    value: impl Fn(usize, usize) -> Point,
) -> Array2<f64> {
    Array2::from_shape_fn((count, 2 * landmarks), |(row, column)| {
        let point = value(row, column / 2);
        if column % 2 == 0 { point.re } else { point.im }
    })
}

fn rigid_moves(mean: &[Point]) -> Array2<f64> {
    let size = mean.iter().map(Point::norm_sqr).sum::<f64>().sqrt();
    let shift = Point::from((mean.len() as f64).sqrt().recip());
    rows_of(RIGID, mean.len(), |row, k| {
        [shift, mean[k] / size][row / 2] * [Point::ONE, Point::I][row % 2]
    })
}

/// Up to `most` Gaussian bumps over the landmarks, as rows, whose squares sum to 1 at each.
/// Weighted at random, they give values that are alike within about `reach`.
pub fn bumps(mean: &[Point], reach: f64, most: usize) -> Array2<f64> {
    let centres = spread_out(mean, &[], most, 0.0);
    let heights = Array2::from_shape_fn((centres.len(), mean.len()), |(bump, k)| {
        let height = (-(mean[k] - mean[centres[bump]]).norm_sqr() / (reach * reach)).exp();
        height.max(1e-6)
    });
    &heights / &heights.pow2().sum_axis(Axis(0)).sqrt()
}

/// Each row of heights as a move in x, and as a move in y.
fn in_x_and_y(heights: Array2<f64>) -> Array2<f64> {
    rows_of(2 * heights.nrows(), heights.ncols(), |row, k| {
        [Point::ONE, Point::I][row % 2] * heights[[row / 2, k]]
    })
}

/// Up to `most` of the points, each the farthest from `taken` and those before, by more than `gap`.
pub fn spread_out(points: &[Point], taken: &[Point], most: usize, gap: f64) -> Vec<usize> {
    let nearest = |p: &Point| taken.iter().map(|q| (p - q).norm_sqr()).fold(f64::MAX, f64::min);
    let mut squares: Vec<f64> = points.iter().map(nearest).collect();
    let mut chosen = Vec::new();
    while chosen.len() < most {
        let farthest = (0..points.len()).max_by(|&a, &b| squares[a].total_cmp(&squares[b]));
        let Some(next) = farthest.filter(|&next| squares[next] > gap * gap) else { break };
        chosen.push(next);
        for (square, point) in squares.iter_mut().zip(points) {
            *square = square.min((point - points[next]).norm_sqr());
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::solve_positive;
    use crate::rng::Rng;

    #[test]
    fn settling_reaches_the_gaussian_posterior() {
        let (mut rng, runtime) = (Rng::new(0), Runtime::serial());
        let mut noise = || Point::new(rng.normal(), rng.normal()) * 0.02;
        let mean: Vec<_> =
            (0..6).map(|k| Point::cis(f64::from(k) * std::f64::consts::TAU / 6.0) * 0.4).collect();
        let shapes: Vec<Vec<_>> =
            (0..5).map(|_| mean.iter().map(|point| point + noise()).collect()).collect();
        let sample =
            analyse(rows_of(4, 6, |row, k| shapes[row][k]).view(), Keep::AtMost(3), &runtime);
        let prior = Prior::learn(mean.clone(), &sample.unwrap(), &runtime).unwrap();
        let proposals: Vec<_> =
            shapes[4].iter().map(|&point| Proposal { point, precision: [9e3, 2e3, 1e3] }).collect();

        let basis = prior.basis.to_array().mapv(f64::from);
        let weighted = basis.dot(&ndarray::linalg::kron(
            &Array2::eye(6),
            &ndarray::arr2(&[[9e3, 2e3], [2e3, 1e3]]),
        ));
        let stiffness =
            Array2::from_diag(&prior.variances.mapv(|variance| f64::from(variance.recip())));
        let pull = weighted.dot(&rows_of(1, 6, |_, k| shapes[4][k] - mean[k]).t());
        let best =
            solve_positive((weighted.dot(&basis.t()) + stiffness).view(), pull.view()).unwrap();
        let found = prior.settle(&mean, &proposals, usize::MAX, 30);
        let gaps = rows_of(1, 6, |_, k| found[k] - mean[k]) - best.t().dot(&basis);
        assert!(gaps.iter().all(|gap| gap.abs() < 1e-4));
    }
}
