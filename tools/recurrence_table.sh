#!/usr/bin/env bash
# Trains a preset with each setting of `recurrence`, and prints the scores on NYUv2's 37 classes.
#
#   ./run tools/recurrence_table.sh PRESET OUT TEST_BAG TRAINING_BAG
#
# The preset is at full size, unless SIZE, STEPS, BATCH, ECHOES or OPTIMISER is set, or FROZEN=true.
# SETTINGS lists the rows. Run it again to resume.
set -euo pipefail
if (($# != 4)); then
  echo "usage: $0 PRESET OUT TEST_BAG TRAINING_BAG" >&2
  exit 2
fi
preset=$(dirname "$0")/../config/train/$1.yaml out=$2 test_bag=$3 training_bag=$4
mkdir -p "$out"

changes=(
  -e "${SIZE:+s/input_sizes: .*/input_sizes: [$SIZE]/; s/input_size: .*/input_size: $SIZE/}"
  -e "${STEPS:+s/steps: .*/steps: $STEPS/}"
  -e "${BATCH:+s/batch: .*/batch: $BATCH/}"
  -e "${ECHOES:+s/batch: .*/&\n  echoes: $ECHOES/}"
  -e "${OPTIMISER:+s/optimiser: .*/optimiser: $OPTIMISER/}"
  -e "${FROZEN:+s/frozen: false/frozen: $FROZEN/}"
)

echo '| recurrence | mIoU | pixel accuracy | class accuracy |'
echo '|---|---|---|---|'
for setting in ${SETTINGS:-shared separate concatenated none}; do
  run=$out/$setting
  sed "${changes[@]}" -e "s/recurrence: shared/recurrence: $setting/" "$preset" >"$run.yaml"
  scene_labeler train "$training_bag" --preset "$run.yaml" --out "$run" >&2
  scene_labeler eval "$test_bag" --model "$run/model.safetensors" \
    --ignore otherstructure,otherfurniture,otherprop |
    sed -n "s/.*mIoU \(.*\), pixel accuracy \(.*\), .*accuracy \([0-9.]*\).*/| \`$setting\` | \1 | \2 | \3 |/p"
done
