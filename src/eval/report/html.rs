//! Renders the report as a self-contained HTML page without scripts.

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use image::codecs::jpeg::JpegEncoder;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::ModelResult;
use crate::{
    bag::Recording,
    eval::{Evaluation, FrameMetrics, WorstFrame},
    types::{
        Classes, Mask, RgbImage, Size, Stamp, count_ids, overlay, resize_colour, resize_nearest,
    },
    util::chart::{self, Chart},
};

const THUMBNAIL_PIXELS: usize = 480 * 360;

type MetricGetter = fn(&Evaluation) -> Option<f64>;

/// `(label, decimal places, getter)` for each row of the summary table.
const SUMMARY_ROWS: [(&str, usize, MetricGetter); 8] = [
    ("mIoU, %", 1, |run| Some(run.metrics.miou)),
    ("pixel accuracy, %", 1, |run| Some(run.metrics.pixel_accuracy)),
    ("class accuracy, %", 1, |run| Some(run.metrics.class_accuracy)),
    ("calibration error, %", 1, |run| run.calibration_error),
    ("frames scored", 0, |run| Some(run.frames as f64)),
    ("frames dropped", 0, |run| Some(run.dropped as f64)),
    ("median latency, ms", 0, |run| run.trace.latency_quantile_ms(0.5)),
    ("99th percentile, ms", 0, |run| run.trace.latency_quantile_ms(0.99)),
];

pub fn render_page(
    recording: &Recording,
    entries: &[ModelResult],
    latency: &str,
) -> Result<String> {
    let title = format!("scene_labeler on {}", recording.path().display());
    let worst = entries.iter().map(|entry| render_worst_frames(recording, entry));
    let worst = worst.collect::<Result<Vec<_>>>()?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (title) }
                (render_summary(entries))
                p { "Latency is " (latency) "." }
                h2 { "IoU by class" }
                (render_class_table(entries))
                h2 { "Over time" }
                img alt="Accuracy and latency over time" src=(render_timeline(recording, entries)?);
                @for (entry, worst) in entries.iter().zip(worst) {
                    h2 { "Confusion of " (entry.model) }
                    p { "Each row is a true class: the percentage of its pixels predicted as each class." }
                    div.scroll { (render_confusion(entry)) }
                    h2 { "Worst frames of " (entry.model) }
                    (worst)
                }
            }
        }
    };
    Ok(page.into_string())
}

fn format_number(value: Option<f64>, decimals: usize) -> String {
    value.map_or("–".into(), |value| format!("{value:.decimals$}"))
}

fn render_header_row(entries: &[ModelResult]) -> Markup {
    html! { tr { td {} @for entry in entries { th { (entry.model) } } } }
}

fn render_summary(entries: &[ModelResult]) -> Markup {
    html! {
        table {
            (render_header_row(entries))
            @for (name, decimals, metric) in SUMMARY_ROWS {
                @let format = |evaluation| format_number(metric(evaluation), decimals);
                tr { th { (name) } @for entry in entries { td { (format(&entry.evaluation)) } } }
            }
        }
        @for ModelResult { model, evaluation, .. } in entries {
            @for exclusion in evaluation.describe_exclusions() {
                p.warning { (model) ": " (exclusion) "." }
            }
        }
    }
}

fn render_class_table(entries: &[ModelResult]) -> Markup {
    let scores = entries.iter().flat_map(|entry| &entry.evaluation.metrics.classes);
    let names = scores.filter(|class| class.pixels > 0).map(|class| class.name.as_str());
    let classes =
        Classes::from_names_dedup(names).map(|classes| classes.to_vec()).unwrap_or_default();
    let iou = |entry: &ModelResult, name: &str| {
        entry.evaluation.metrics.classes[usize::from(entry.classes.find_id(name)?)].iou
    };
    html! {
        table {
            (render_header_row(entries))
            @for class in classes {
                tr {
                    th { (class.name) }
                    @for iou in entries.iter().map(|entry| iou(entry, &class.name)) {
                        @let share = iou.unwrap_or(0.0).round();
                        td.bar style={ "--share:" (share) "%" } { (format_number(iou, 1)) }
                    }
                }
            }
        }
    }
}

fn render_timeline(recording: &Recording, entries: &[ModelResult]) -> Result<String> {
    let stamps = (0..recording.frame_count()).map(|index| recording.get_stamp(index));
    let start = stamps.min().unwrap_or_default();
    let chart = |y_label, metric: fn(&FrameMetrics) -> Option<f64>| {
        let seconds = |frame: &FrameMetrics| Stamp(frame.stamp_ns).seconds_since(start);
        let point = |frame| Some((seconds(frame), metric(frame)?));
        let lines = entries.iter().map(|ModelResult { model, evaluation, .. }| {
            (model.as_str(), evaluation.trace.timeline.iter().filter_map(point).collect())
        });
        Chart { x_label: "seconds", y_label, series: lines.collect() }
    };
    let charts = [
        chart("pixel accuracy, %", |frame| frame.pixel_accuracy),
        chart("latency, ms", |frame| Some(frame.latency_ms)),
    ];
    Ok(to_data_url("image/svg+xml", chart::render_svg(&charts)?.as_bytes()))
}

fn render_confusion(ModelResult { classes, evaluation, .. }: &ModelResult) -> Markup {
    let rows = &evaluation.trace.confusion;
    let names = classes.names().chain(["unknown"]);
    let is_used = |id: usize| {
        rows.iter().any(|row| row[id] > 0)
            || rows.get(id).is_some_and(|row| row.iter().any(|&n| n > 0))
    };
    let columns: Vec<(usize, &str)> = names.enumerate().filter(|&(id, _)| is_used(id)).collect();
    html! {
        table.confusion {
            tr { td {} @for (_, name) in &columns { th.upright { (name) } } }
            @for (class, row) in classes.iter().zip(rows) {
                @let total: u64 = row.iter().sum();
                @if total > 0 {
                    tr {
                        th { (class.name) }
                        @for &(id, _) in &columns {
                            @let fraction = row[id] as f64 / total as f64;
                            td style=(format!("--share:{:.2}", fraction.sqrt())) {
                                @if fraction >= 0.005 { (format_number(Some(100.0 * fraction), 0)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn render_worst_frames(recording: &Recording, entry: &ModelResult) -> Result<Markup> {
    let ModelResult { classes, evaluation, .. } = entry;
    let figure = |WorstFrame { index, pixel_accuracy, truth, mask }: &WorstFrame| {
        let colour = recording.read_images(*index)?.source_image().clone();
        let size = Size::from_image(&colour).with_area(THUMBNAIL_PIXELS);
        let colour = resize_colour(&colour, size);
        let overlay_url = |mask: &Mask| {
            to_jpeg_url(&overlay::render_overlay(&colour, &resize_nearest(mask, size), classes))
        };
        let panels = [
            ("image", to_jpeg_url(&colour)?),
            ("labels", overlay_url(truth)?),
            ("model", overlay_url(mask)?),
        ];
        let counts = [truth, mask].map(count_ids);
        let is_in_legend =
            |id: usize| counts.iter().any(|counts| counts[id] as usize * 200 > mask.len());
        anyhow::Ok(html! {
            @let accuracy = format_number(Some(*pixel_accuracy), 1);
            h3 { (recording.get_stamp(*index).0) ": " (accuracy) "% of pixels correct" }
            div.panels {
                @for (name, url) in panels {
                    figure { img alt=(name) src=(url); figcaption { (name) } }
                }
            }
            p {
                @for (_, class) in classes.iter().enumerate().filter(|&(id, _)| is_in_legend(id)) {
                    @let [r, g, b] = class.colour;
                    span.key style=(format!("--colour:rgb({r},{g},{b})")) { (class.name) } " "
                }
            }
        })
    };
    let figures = evaluation.trace.worst.iter().map(figure).collect::<Result<Vec<_>>>()?;
    Ok(html! { @for figure in figures { (figure) } })
}

fn to_jpeg_url(image: &RgbImage) -> Result<String> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, 80).encode_image(image)?;
    Ok(to_data_url("image/jpeg", &bytes))
}

fn to_data_url(mime_type: &str, bytes: &[u8]) -> String {
    format!("data:{mime_type};base64,{}", BASE64_STANDARD.encode(bytes))
}
