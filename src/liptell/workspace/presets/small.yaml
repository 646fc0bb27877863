# The `small` preset: hundreds of videos on a CPU.
seed: 0

generate: {} # sets of videos to draw, as the demo does

# `liptell data add` lists sets here.
datasets: {}

split:
  by: speaker # `clip` is for one-speaker experiments, which are never promoted
  afresh: false # true ignores the manifests' `split` columns
  val: 0.2
  test: 0.2
  seed: 0

media:
  jpeg_quality: 90 # of the stored crops; null is lossless

families:
  avff:
    input: {fps: 25, frames: 16, size: 48, region: mouth, mels: 64, audio_steps: 128}
    backbone: {width: 128, depth: 2, heads: 4, pixels: motion}
    pretrain: # null skips it
      epochs: 200
      max_steps: 1500
      batch_size: 16
      learning_rate: 1.0e-3
      decoder: {width: 64, depth: 1, heads: 2}
      contrast: slice
      temperature: 0.1
      contrastive_weight: 1.0
    classifier: {features: both, reduction: mlp, agreement: true}
    finetune:
      epochs: 150
      max_steps: 1500
      batch_size: 32
      learning_rate: 5.0e-4

calibration:
  fake_share: 0.5 # the share of fakes that scores assume
  false_alarm_rate: 0.1 # the budget that sets the threshold

gate: # judged on the test split
  min_videos: 10 # of each class
  min_auc: 0.85
  min_recall: 0.5
  max_false_alarm_rate: 0.2
  max_inconclusive: 0.1
