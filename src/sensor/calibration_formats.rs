//! Parses calibration YAML: ROS's `camera_calibration`, OpenCV's `FileStorage`, a printed
//! `CameraInfo` message, and Kalibr's camera chain.

use anyhow::{Context, Result, anyhow, bail, ensure};
use nalgebra::{Isometry3, Matrix4, Rotation3, UnitQuaternion};
use serde_json::{Map, Value};

use crate::{
    types::{CameraInfo, Size, find_closest_name},
    util::yaml,
};

/// The names of each field. The first is ROS's. Case, spaces and underscores are ignored.
const WIDTH: &[&str] = &["image_width", "width"];
const HEIGHT: &[&str] = &["image_height", "height"];
const SIZE: &[&str] = &["resolution", "image_size"];
const K: &[&str] = &["camera_matrix", "k", "mtx"];
const MODEL: &[&str] = &["distortion_model", "camera_model"];
const D: &[&str] =
    &["distortion_coefficients", "distortion_coeffs", "dist_coeffs", "dist_coeff", "dist", "d"];
const R: &[&str] = &["rectification_matrix", "r"];
const P: &[&str] = &["projection_matrix", "p"];
/// Real lenses have smaller tangential coefficients, which tells them from a fisheye's k3 and k4.
const MAX_TANGENTIAL: f64 = 0.01;

#[derive(Default)]
pub struct FileCamera {
    pub info: CameraInfo,
    /// Kalibr's name and `rostopic` for the camera, and its pose in the frame of `cam0`.
    pub name: String,
    pub topic: String,
    pub pose: Option<Isometry3<f32>>,
}

pub fn parse_calibration(text: &str) -> Result<Vec<FileCamera>> {
    ensure!(!text.trim_start().starts_with('<'), "it is XML: save it with the extension .yaml");
    // OpenCV's directive is not valid YAML, and `ros2 topic echo` ends with a document separator.
    let text = text.replacen("%YAML:1.0", "", 1);
    let document: Value =
        yaml::from_str_with_unique_keys(text.trim_end().trim_end_matches("\n---"))?;
    let fields = Fields::new(&document)?;
    let mut cameras: Vec<FileCamera> = Vec::new();
    while let Some((name, camera)) = fields.find(&[&format!("cam{}", cameras.len())]) {
        let previous_pose = cameras.last().map(|previous| previous.pose);
        cameras.push(parse_kalibr_camera(name, camera, previous_pose).context(name.clone())?);
    }
    if cameras.is_empty() {
        cameras.push(FileCamera { info: parse_camera(&fields)?, ..FileCamera::default() });
    }
    Ok(cameras)
}

fn parse_camera(fields: &Fields) -> Result<CameraInfo> {
    fields.check_spelling()?;
    let k = fields.get_array(K)?.context("the key camera_matrix is missing")?;
    ensure!(
        k[6] == 0.0 && k[7] == 0.0,
        "camera_matrix is transposed: its last row must be 0, 0, 1"
    );
    let (d, p) = (fields.get_numbers(D)?.unwrap_or_default(), fields.get_array(P)?);
    let is_fisheye = fields.get_array(&["fisheye_model"])?.map(|[flag]| flag != 0.0);
    // In ROS's files, `camera_model` is a distortion model. In other tools', it is a projection.
    let model = fields.get_text(MODEL).filter(|name| !name.eq_ignore_ascii_case("pinhole"));
    let distortion_model = match (model, is_fisheye, &d[..]) {
        (Some(name), ..) => name,
        (_, Some(true), _) => "equidistant",
        (_, None, [_, _, third, fourth]) if third.abs().max(fourth.abs()) > MAX_TANGENTIAL => {
            bail!(
                "4 distortion_coefficients are ambiguous: add distortion_model: equidistant for a fisheye calibration, or else plumb_bob"
            )
        }
        _ => "plumb_bob",
    };
    // Without P, a key `R` is the pose of a calibration target or of a second camera.
    let r = fields.get_array(if p.is_some() { R } else { &R[..1] })?;
    let mut info = CameraInfo {
        size: fields.get_size()?,
        distortion_model: distortion_model.into(),
        k,
        r: r.unwrap_or_default(),
        p: p.unwrap_or_default(),
        d,
        binning: Size::new(fields.get_count(&["binning_x"])?, fields.get_count(&["binning_y"])?),
        ..CameraInfo::default()
    };
    if let Some((_, Value::Object(roi))) = fields.find(&["roi"]) {
        let roi = Fields(roi);
        info.roi =
            ([roi.get_count(&["x_offset"])?, roi.get_count(&["y_offset"])?], roi.get_size()?);
    }
    Ok(info)
}

/// `previous_pose` is `None` for the first camera of the chain.
fn parse_kalibr_camera(
    name: &str,
    camera: &Value,
    previous_pose: Option<Option<Isometry3<f32>>>,
) -> Result<FileCamera> {
    let fields = Fields::new(camera)?;
    fields.check_spelling()?;
    let model = fields.get_text(&["camera_model"]).unwrap_or("pinhole");
    ensure!(
        model.eq_ignore_ascii_case("pinhole"),
        "camera_model is '{model}', but expected pinhole"
    );
    let [fx, fy, cx, cy] =
        fields.get_array(&["intrinsics"])?.context("the key intrinsics is missing")?;
    let info = CameraInfo {
        size: fields.get_size()?,
        distortion_model: fields.get_text(&MODEL[..1]).unwrap_or_default().into(),
        d: fields.get_numbers(D)?.unwrap_or_default(),
        k: [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        ..CameraInfo::default()
    };
    let from_previous = fields.get_array(&["T_cn_cnm1"])?.map(to_isometry).transpose()?;
    let pose = match previous_pose {
        None => Some(Isometry3::identity()),
        Some(pose) => pose.zip(from_previous).map(|(pose, step)| pose * step.inverse()),
    };
    let topic = fields.get_text(&["rostopic"]).unwrap_or_default().into();
    Ok(FileCamera { info, name: name.to_lowercase(), topic, pose })
}

fn to_isometry(values: [f64; 16]) -> Result<Isometry3<f32>> {
    let matrix = Matrix4::from_row_slice(&values).cast::<f32>();
    let rotation = matrix.fixed_view::<3, 3>(0, 0).into_owned();
    ensure!(rotation.is_special_orthogonal(1e-2), "T_cn_cnm1 does not contain a rotation matrix");
    let rotation = UnitQuaternion::from(Rotation3::from_matrix_unchecked(rotation));
    let translation = matrix.fixed_view::<3, 1>(0, 3).into_owned();
    Ok(Isometry3::from_parts(translation.into(), UnitQuaternion::new_normalize(*rotation)))
}

/// A YAML mapping. Unknown keys are accepted, because tools add their own.
struct Fields<'a>(&'a Map<String, Value>);

impl<'a> Fields<'a> {
    fn new(value: &'a Value) -> Result<Self> {
        value.as_object().map(Self).context("expected a mapping of keys to values")
    }

    /// The key and value of the first of `names` that is present.
    fn find(&self, names: &[&str]) -> Option<(&'a String, &'a Value)> {
        let entries = || self.0.iter().filter(|(_, value)| !value.is_null());
        names.iter().find_map(|name| entries().find(|(key, _)| is_same_key(key, name)))
    }

    /// A misspelt optional key would otherwise be ignored as an unknown one.
    fn check_spelling(&self) -> Result<()> {
        let optional_keys = [WIDTH[0], HEIGHT[0], MODEL[0], D[0], D[1], R[0], P[0]];
        for key in self.0.keys() {
            let nearest = find_closest_name(key, optional_keys.into_iter());
            let distance = strsim::damerau_levenshtein(&key.to_lowercase(), nearest);
            let is_misspelt = distance <= nearest.len() / 5 && !is_same_key(key, nearest);
            ensure!(!is_misspelt, "unknown key '{key}': did you mean '{nearest}'?");
        }
        Ok(())
    }

    fn get_text(&self, names: &[&str]) -> Option<&'a str> {
        self.find(names)?.1.as_str().map(str::trim)
    }

    fn get_numbers(&self, names: &[&str]) -> Result<Option<Vec<f64>>> {
        let parse = |(key, value): (&String, _)| flatten_numbers(value).context(key.clone());
        self.find(names).map(parse).transpose()
    }

    fn get_array<const N: usize>(&self, names: &[&str]) -> Result<Option<[f64; N]>> {
        let to_error =
            |data: Vec<_>| anyhow!("{} has {} values, expected {N}", names[0], data.len());
        self.get_numbers(names)?.map(|data| data.try_into().map_err(to_error)).transpose()
    }

    /// 0 if the key is absent.
    fn get_count(&self, names: &[&str]) -> Result<u32> {
        self.get_array(names)?.map_or(Ok(0), |[value]| to_count(names[0], value))
    }

    /// 0x0 if the file has none, in which case the calibration is for the image's own size.
    fn get_size(&self) -> Result<Size> {
        if let Some([width, height]) = self.get_array(SIZE)? {
            return Ok(Size::new(to_count(SIZE[0], width)?, to_count(SIZE[0], height)?));
        }
        let size = Size::new(self.get_count(WIDTH)?, self.get_count(HEIGHT)?);
        ensure!((size.width == 0) == (size.height == 0), "image_width and image_height are {size}");
        Ok(size)
    }
}

fn is_same_key(first: &str, second: &str) -> bool {
    let normalize = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
    normalize(first) == normalize(second)
}

fn to_count(name: &str, value: f64) -> Result<u32> {
    ensure!(f64::from(value as u32) == value, "{name} is {value}, but expected a pixel count");
    Ok(value as u32)
}

/// Reads a number, quoted or not, nested lists of them, or a `{rows, cols, data}` matrix.
fn flatten_numbers(value: &Value) -> Result<Vec<f64>> {
    match value {
        Value::Array(items) => {
            Ok(items.iter().map(flatten_numbers).collect::<Result<Vec<_>>>()?.concat())
        }
        Value::Object(matrix) => {
            let matrix = Fields(matrix);
            let data = matrix.get_numbers(&["data"])?.context("the key data is missing")?;
            let [rows, cols] = [matrix.get_count(&["rows"])?, matrix.get_count(&["cols"])?];
            // Decimal commas multiply the values. A stale `cols` beside a shorter list is harmless.
            let (count, declared_count) = (data.len(), rows as usize * cols as usize);
            let has_fractions = data.iter().any(|value| value.fract() != 0.0);
            ensure!(
                declared_count == 0 || count <= declared_count || has_fractions,
                "data has {count} values for {rows}x{cols}: write decimal points, not commas"
            );
            Ok(data)
        }
        _ => {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            let number = number.filter(|number: &f64| number.is_finite());
            Ok(vec![number.with_context(|| format!("expected a number, but found {value}"))?])
        }
    }
}
