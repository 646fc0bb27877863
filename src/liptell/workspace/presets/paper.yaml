# The `paper` preset: the published architecture at full size, for a GPU. docs/models.md says
# which of these values the paper itself gives.
seed: 0

generate: {} # sets of videos to draw, as the demo does

# `liptell data add` lists sets here.
datasets: {}

split:
  by: speaker # `clip` is for one-speaker experiments, which are never promoted
  afresh: false # true ignores the manifests' `split` columns
  val: 0.1
  gate: 0.15 # what the gate judges on
  test: 0.2 # no gate reads it
  seed: 0

validation: # limits on the data; a run that breaks one stops
  min_class_share: 0.01 # of the rarer class
  max_failed: 0.1 # the share of videos that are unreadable or unusable
  min_face_coverage: 0.5 # of a typical video's length
  min_speech_coverage: 0.5
  max_near_duplicates: 0.3 # the share of held-out videos that repeat another split's

media:
  jpeg_quality: 90 # of the stored crops; null is lossless

forge: # fakes made from the real videos, to train on
  fakes_per_video: 0 # 0 makes none
  methods: [vocoder, mouth, vocoder_word, mouth_word, vocoder, mouth, blend, dub, blend_word, dub_word]
  max_originals: 150
  max_seconds: 3.2

families: # each is trained; validation picks one, or their fusion
  avff:
    input: {fps: 5, frames: 16, size: 224, region: face, mels: 128, audio_steps: 768}
    backbone: {width: 768, depth: 12, heads: 12, pixels: raw}
    pretrain: # null skips it
      epochs: 500
      max_steps: 500000 # 16 M videos; 500 epochs of VoxCeleb2 would be 30 times that
      batch_size: 16 # videos, with two windows of each
      accumulate: 2
      learning_rate: 1.5e-4
      warmup: 0.08
      validations: 100
      patience: 20
      decoder: {width: 384, depth: 4, heads: 6}
      contrast: window
      temperature: 0.05
      masks: complementary # or random
      fill: cross_modal # or mask_token
      contrastive_weight: 0.01
      reconstruction_weight: 1.0
      adversarial_weight: 0.1
    classifier:
      features: both # or unimodal, cross_modal
      reduction: mlp # or mean
    finetune:
      epochs: 50
      batch_size: 32
      learning_rate: 1.0e-4
      validations: 50
      patience: 10
    aggregation: mean # as published; `scan` also finds a short fake in a long video
  x3a:
    input: {fps: 25, frames: 128, size: 224, region: head, sampling: whole}
    backbone: {video: M, audio: full}
    pretrain: null
    fusion: or # or max, decision
    aggregation: mean
    finetune:
      epochs: 30
      batch_size: 4
      accumulate: 6
      learning_rate: 1.0e-4
      validations: 30

torchrun: # where training runs; each batch is shared out among all of the processes
  processes: 1 # on each node: one for each GPU
  other_nodes: [] # how to reach each, as in [ssh gpu2, ssh gpu3]
  address: null # of this node, for the others, as in gpu1:29500

calibration:
  fake_share: 0.5 # the share of fakes that scores assume
  false_alarm_rate: 0.02 # the budget that sets the threshold

gate: # judged on videos that chose nothing in the model
  min_videos: 50 # of each class; with fewer in the gate split, folds of the training split are used
  folds: 3
  need_speakers: true # refuse videos that name no speaker
  min_auc: 0.95
  min_recall: 0.8
  max_false_alarm_rate: 0.08
  max_inconclusive: 0.15 # unusable videos count, so keep it over validation.max_failed
  max_calibration_error: 0.1
  min_lead_over_shortcuts: 0.05 # in AUC, over a guess from file facts, once those are balanced
  max_seconds_per_second: 1.0 # of scoring, for each second of video
  slices: {min_videos: 30, min_auc: 0.8, min_recall: 0.5, max_false_alarm_rate: 0.15}
  stress: {videos: 400, max_auc_drop: 0.1, max_error_rise: 0.15}
  champion: {max_drop: 0.003, max_slice_drop: 0.02, max_error_rise: 0.05} # if a paired test agrees

rollout: # of a new champion
  gpu: true # which Bento to build
  export: null # a folder or s3:// address to copy it to
  command: null # deploys it, such as [sh, bentos/deploy/compose.sh]
  url: null # where the deployed service answers
  command_seconds: 3600
  health_seconds: 300 # without the new version at `url` by then, it is rolled back

monitor: # drift checks
  min_window: 50 # new predictions; with fewer, a check waits
  min_effect: 0.5 # the least move worth an alarm, as Cohen's h: from 0 to 6%, or from 20% to 43%
  fake_share: null # expected in traffic; null learns it from a version's first window
  keep_days: 30 # of the dashboard's snapshots
