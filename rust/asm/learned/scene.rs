//! An image as a search sees it. In training it may be bent and cluttered, which makes a new
//! example of it.

use crate::asm::{Frame, Point};
use crate::image::Pyramid;
use crate::rng::Rng;

/// Where to sample around a point, in the image's coordinates.
pub struct Site {
    pub centre: Point,
    /// One step along a row of samples.
    pub right: Point,
    /// One step to the next row.
    pub down: Point,
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub pyramid: &'a Pyramid,
    pub warp: Option<&'a Warp>,
    pub clutter: Option<&'a Clutter<'a>>,
}

/// Some place of another image, which shows through. It keeps the cascade from knowing its few
/// images by their backgrounds.
pub struct Clutter<'a> {
    pub pyramid: &'a Pyramid,
    /// From the image that it is laid over to its own.
    pub to_own: Frame,
    pub strength: f32,
}

impl<'a> View<'a> {
    pub fn plain(pyramid: &'a Pyramid) -> Self {
        Self { pyramid, warp: None, clutter: None }
    }

    /// The site at `centre` whose rows run along `axis`.
    #[inline]
    pub fn site(&self, centre: Point, axis: Point) -> Site {
        let site = Site { centre, right: axis, down: Point::new(-axis.im, axis.re) };
        if let Some(warp) = self.warp { warp.bend(&site) } else { site }
    }
}

const KNOTS: usize = 8;
/// The distance between knots, as a share of the diagonal.
const SPACING: f64 = 0.3;

/// A smooth random bend: the bent image shows at `p` what the true one has at `p + shift(p)`.
///
/// No bent image is ever drawn. Each site is moved and sheared as the bend is at its centre, so
/// every example can have a bend of its own.
pub struct Warp {
    /// From the image to the grid of knots.
    to_grid: Frame,
    /// The coefficients of `shift` as a quadratic B-spline, in pixels.
    knots: [[Point; KNOTS]; KNOTS],
}

impl Warp {
    /// A bend of the shape in `frame`, by about `amount` of its diagonal.
    pub fn random(frame: Frame, amount: f64, rng: &mut Rng) -> Self {
        let mut middle = || (KNOTS - 1) as f64 / 2.0 + rng.between(-0.5, 0.5);
        let grid = Frame { factor: SPACING.recip().into(), origin: Point::new(middle(), middle()) };
        let limit = 3f64.sqrt() * amount * frame.scale();
        let mut knot = || Point::new(rng.between(-limit, limit), rng.between(-limit, limit));
        let knots = [[(); KNOTS]; KNOTS].map(|row| row.map(|()| knot()));
        Self { to_grid: grid.after(&frame.inverse()), knots }
    }

    /// Where a point of the true image appears in the bent one.
    pub fn appearance(&self, point: Point) -> Point {
        (0..5).fold(point, |guess, _| point - self.shift(guess)[0])
    }

    fn bend(&self, site: &Site) -> Site {
        let [shift, along_x, along_y] = self.shift(site.centre);
        let shear = |step: Point| {
            let on_grid = self.to_grid.factor * step;
            step + along_x * on_grid.re + along_y * on_grid.im
        };
        Site { centre: site.centre + shift, right: shear(site.right), down: shear(site.down) }
    }

    /// The shift at a point, and its derivatives along the two axes of the grid.
    fn shift(&self, point: Point) -> [Point; 3] {
        let spline = |at: f64| {
            let at = at.clamp(0.5, KNOTS as f64 - 1.500001) - 0.5;
            let t = at - (at as usize) as f64;
            let weights = [0.5 * (1.0 - t) * (1.0 - t), 0.5 + t * (1.0 - t), 0.5 * t * t];
            (at as usize, weights, [t - 1.0, 1.0 - 2.0 * t, t])
        };
        let mix = |values: &[Point], by: [f64; 3]| {
            values[0] * by[0] + values[1] * by[1] + values[2] * by[2]
        };
        let at = self.to_grid.apply(point);
        let ((column, across, across_slopes), (row, down, down_slopes)) =
            (spline(at.re), spline(at.im));
        let rows = |by| [0, 1, 2].map(|offset| mix(&self.knots[row + offset][column..], by));
        let (values, slopes) = (rows(across), rows(across_slopes));
        [mix(&values, down), mix(&slopes, down), mix(&values, down_slopes)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bent_site_shows_the_true_point_and_follows_the_bend() {
        let frame = Frame { factor: Point::new(80.0, 30.0), origin: Point::new(50.0, 60.0) };
        let warp = Warp::random(frame, 0.03, &mut Rng::new(3));
        let (point, step) = (Point::new(61.0, 42.0), Point::new(1e-5, 2e-5));
        let bent = |centre| warp.bend(&Site { centre, right: step, down: step });
        assert!((bent(warp.appearance(point)).centre - point).norm() < 1e-2);
        let difference = bent(point + step).centre - bent(point).centre;
        assert!((difference - bent(point).right).norm() < 1e-10);
    }
}
