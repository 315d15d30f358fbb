//! Formats evaluations as plain text for the terminal.

use super::ModelResult;
use crate::eval::{Evaluation, HorizonMetrics, SegmentationMetrics, VideoMetrics};

pub fn format_results(entries: &[ModelResult]) -> String {
    let with_heading = |ModelResult { model, evaluation, .. }: &ModelResult| {
        format!("== {model}\n{}", format_evaluation(evaluation))
    };
    match entries {
        [only] => format_evaluation(&only.evaluation),
        _ => entries.iter().map(with_heading).collect::<Vec<_>>().join("\n\n"),
    }
}

fn format_evaluation(evaluation: &Evaluation) -> String {
    let Evaluation { frames, dropped, metrics, single_frame, video, .. } = evaluation;
    let mut lines = vec![format!("{:<24}{:>8}{:>10}", "class", "IoU", "accuracy")];
    for class in &metrics.classes {
        if let Some((iou, accuracy)) = class.iou.zip(class.accuracy) {
            lines.push(format!("{:<24}{iou:>8.1}{accuracy:>10.1}", class.name));
        }
    }
    lines.extend(evaluation.describe_exclusions());
    lines.push(format!(
        "\n{frames} frames ({dropped} dropped): mIoU {:.1}, pixel accuracy {:.1}, class accuracy {:.1}",
        metrics.miou, metrics.pixel_accuracy, metrics.class_accuracy
    ));
    let calibration_error = evaluation.calibration_error;
    lines.extend(calibration_error.map(|error| format!("calibration error: {error:.1}%")));
    lines.extend(evaluation.free_space.iter().map(ToString::to_string));
    let single_miou = single_frame.as_ref().map(|single| single.miou);
    lines.extend(single_miou.map(|miou| format!("from each frame alone: mIoU {miou:.1}")));
    lines.extend(video.iter().flat_map(format_video_metrics));
    lines.join("\n")
}

fn format_video_metrics(video: &VideoMetrics) -> Vec<String> {
    let VideoMetrics { flicker, single_frame_flicker, ahead } = video;
    let mut lines = Vec::from_iter(flicker.map(|x| format!("flicker: {x:.2}% of pixels")));
    lines.extend(single_frame_flicker.map(|x| format!("flicker from each frame alone: {x:.2}%")));
    let row = |cells: [String; 6]| cells.map(|cell| format!("{cell:>11}")).concat();
    let headers = ["ahead", "frames", "forecast", "geometry", "flow-warp", "copy-last"];
    lines.extend(["\nmIoU of later frames".into(), row(headers.map(String::from))]);
    let miou = |metrics: &Option<SegmentationMetrics>| {
        metrics.as_ref().map_or("-".into(), |m| format!("{:.1}", m.miou))
    };
    for HorizonMetrics { frames_ahead, frames, forecast, geometry, flow_warp, copy_last } in ahead {
        let [a, b, c, d] = [forecast, geometry, flow_warp, copy_last].map(miou);
        lines.push(row([frames_ahead.to_string(), frames.to_string(), a, b, c, d]));
    }
    lines
}
