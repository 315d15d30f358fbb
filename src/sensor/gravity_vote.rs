//! Cross-checks the gravity directions of an IMU's orientation, of TF and of an accelerometer.

use nalgebra::Vector3;

/// In degrees. An orientation this far from two sources that agree is overruled.
const MAX_ORIENTATION_ERROR: f32 = 15.0;
/// In degrees: more than a vehicle's own acceleration or a slope explains.
const MAX_DISAGREEMENT: f32 = 35.0;
/// In degrees. Directions this far apart suggest a wrong sign or axis convention.
const OPPOSITE_ANGLE: f32 = 135.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GravitySource {
    ImuOrientation,
    Tf,
    Accelerometer,
}

impl GravitySource {
    pub fn name(self) -> &'static str {
        match self {
            Self::ImuOrientation => "the IMU's orientation",
            Self::Tf => "TF",
            Self::Accelerometer => "the IMU's acceleration",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct GravityVote {
    pub gravity: Vector3<f32>,
    pub source: GravitySource,
    /// A source that contradicts `gravity`, and by how many degrees.
    pub overruled: Option<(GravitySource, f32)>,
}

/// The arguments are unit vectors in the optical frame, most precise first.
pub fn vote_on_gravity(
    orientation: Option<Vector3<f32>>,
    tf: Option<Vector3<f32>>,
    acceleration: Option<Vector3<f32>>,
) -> Option<GravityVote> {
    use GravitySource::{Accelerometer, ImuOrientation, Tf};
    let sources = [(ImuOrientation, orientation), (Tf, tf), (Accelerometer, acceleration)];
    let estimates: Vec<_> =
        sources.into_iter().filter_map(|(source, gravity)| Some((source, gravity?))).collect();
    let get_angle = |a: usize, b: usize| estimates[a].1.angle(&estimates[b].1).to_degrees();
    let (winner, loser) = match estimates.len() {
        0 => return None,
        1 => (0, None),
        // A tie. Only the accelerometer measures gravity itself, but it may have the wrong sign.
        2 => match get_angle(0, 1) {
            ..MAX_DISAGREEMENT => (0, None),
            ..OPPOSITE_ANGLE if acceleration.is_some() => (1, Some(0)),
            ..OPPOSITE_ANGLE => (0, Some(1)),
            _ if estimates[1].1.y > estimates[0].1.y => (1, Some(0)),
            _ => (0, Some(1)),
        },
        _ => match get_angle(0, 1).min(get_angle(0, 2)) {
            error if error > MAX_ORIENTATION_ERROR.max(2.0 * get_angle(1, 2)) => (1, Some(0)),
            MAX_DISAGREEMENT.. => (if get_angle(1, 2) < MAX_DISAGREEMENT { 1 } else { 2 }, Some(0)),
            _ => (0, (1..3).find(|&other| get_angle(0, other) > MAX_DISAGREEMENT)),
        },
    };
    let (source, gravity) = estimates[winner];
    let overruled = loser.map(|loser| (estimates[loser].0, get_angle(winner, loser)));
    Some(GravityVote { gravity, source, overruled })
}
