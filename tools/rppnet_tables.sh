#!/usr/bin/env bash
# Trains the networks that the RPPNet paper compares, and prints their scores as one table.
#
#   ./run tools/rppnet_tables.sh OUT TEST_BAG TRAINING_BAG...
#
# They are the presets at full size, unless SLIM, SIZE, STEPS, BATCH or ECHOES is set. IGNORE names
# classes to leave out of the scores. Run it again to resume.
set -euo pipefail
if (($# < 3)); then
  echo "usage: $0 OUT TEST_BAG TRAINING_BAG..." >&2
  exit 2
fi
out=$1 test_bag=$2
shift 2
training_bags=("$@")
presets=$(dirname "$0")/../config/train
mkdir -p "$out"

changes=(
  -e "s/slim: 1/slim: ${SLIM:-1}/" -e "s/1024x512/${SIZE:-1024x512}/"
  -e "s/steps: 60000/steps: ${STEPS:-60000}/"
  -e "s/batch: 1/batch: ${BATCH:-1}\n  echoes: ${ECHOES:-1}/"
)
if ((${SLIM:-1} > 1)); then
  # No pretrained weights fit a slim ResNet, so it learns from nothing, at the others' rate.
  changes+=(-e '/encoder:/,/sha256:/d' -e 's/  learning_rate: .*/  learning_rate: 0.01/')
  changes+=(-e 's/final_learning_rate: .*/final_learning_rate: 0.0001/')
fi

# row PRESET N [OPTION...], where N is - for a network that sees one frame
row() {
  local preset=$1 window=$2 run=$out/$1
  shift 2
  if [[ $window != - ]]; then
    run+=-$window
    set -- --window "$window" "$@"
  fi
  sed "${changes[@]}" "$presets/$preset.yaml" >"$run.yaml"
  scene_labeler train "${training_bags[@]}" --preset "$run.yaml" --validation 0 --out "$run" "$@" >&2
  scene_labeler eval "$test_bag" --model "$run/model.safetensors" ${IGNORE:+--ignore "$IGNORE"} |
    sed -n "s/.*mIoU \(.*\), pixel accuracy \(.*\),.*/| \`$preset\` | $window | \1 | \2 |/p"
}

echo '| preset | N | mIoU | pixel accuracy |'
echo '|---|---|---|---|'
for window in 3 4 5 6; do
  row rppnet "$window"
done
row rppnet-left 5
row ppnet 4
for cipnet in vgg16 resnet; do
  row "cipnet-$cipnet" -
  row "itnet-$cipnet" 5 --init "$out/rppnet-5/model.safetensors"
done
