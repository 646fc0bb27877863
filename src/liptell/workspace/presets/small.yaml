# The `small` preset: hundreds of videos on a CPU.
seed: 0

generate: {} # sets of videos to draw, as the demo does

# `liptell data add` lists sets here.
datasets: {}

split:
  by: speaker # `clip` is for one-speaker experiments, which are never promoted
  afresh: false # true ignores the manifests' `split` columns
  val: 0.2
  gate: 0.15 # what the gate judges on
  test: 0.2 # no gate reads it
  seed: 0

validation: # limits on the data; a run that breaks one stops
  min_class_share: 0.01 # of the rarer class
  max_failed: 0.2 # the share of videos that are unreadable or unusable
  min_face_coverage: 0.5 # of a typical video's length
  min_speech_coverage: 0.5
  max_near_duplicates: 0.3 # the share of held-out videos that repeat another split's

media:
  jpeg_quality: 90 # of the stored crops; null is lossless

forge: # fakes made from the real videos, to train on
  fakes_per_video: 12 # 0 makes none
  methods: [vocoder, mouth, vocoder_word, mouth_word, vocoder, mouth, blend, dub, blend_word, dub_word]
  max_originals: 150
  max_seconds: 3.2

families: # each is trained; validation picks one, or their fusion
  avff:
    input: {fps: 25, frames: 16, size: 48, region: mouth, mels: 64, audio_steps: 128}
    backbone: {width: 128, depth: 2, heads: 4, pixels: motion}
    pretrain: # null skips it
      epochs: 60
      max_steps: 1500
      validations: 5
      batch_size: 16
      learning_rate: 1.0e-3
      decoder: {width: 64, depth: 1, heads: 2}
      contrast: slice
      temperature: 0.1
      contrastive_weight: 1.0
    classifier: {features: both, reduction: mlp, agreement: true}
    finetune:
      epochs: 12
      max_steps: 1500
      validations: 4
      batch_size: 32
      learning_rate: 5.0e-4
  x3a:
    input: {fps: 12.5, frames: 8, size: 48, region: mouth}
    backbone: {video: tiny, audio: tiny}
    pretrain: null
    finetune:
      epochs: 6
      max_steps: 1000
      batch_size: 16
      learning_rate: 3.0e-3
      validations: 4
  probe:
    input: {fps: 12.5, size: 112, region: mouth}
    backbone: # downloaded on first use; `weights: {path: DIR}` loads from a folder instead
      face:
        weights: {repo: facebook/dinov2-small, revision: ed25f3a31f01632728cabb09d1542f84ab7b0056}
        width: 384
        heads: 6
        layers: 3
      speech:
        weights: {repo: facebook/wav2vec2-base-960h, revision: 22aad52d435eb6dbaf354bdad9b0da84ce7d6156}
        channels: 512
        width: 768
    pretrain: null
    finetune:
      epochs: 12
      max_steps: 1500
      batch_size: 32
      learning_rate: 3.0e-3
      validations: 1
      forged_weight: 0.2

torchrun: # where training runs; each batch is shared out among all of the processes
  processes: 1 # on each node: one for each GPU
  other_nodes: [] # how to reach each, as in [ssh gpu2, ssh gpu3]
  address: null # of this node, for the others, as in gpu1:29500

calibration:
  fake_share: 0.5 # the share of fakes that scores assume
  false_alarm_rate: 0.1 # the budget that sets the threshold

gate: # judged on videos that chose nothing in the model
  min_videos: 30 # of each class; with fewer in the gate split, folds of the training split are used
  folds: 3
  need_speakers: true # refuse videos that name no speaker
  min_auc: 0.85
  min_recall: 0.3 # a dozen real validation videos set a cautious threshold
  max_false_alarm_rate: 0.2
  max_inconclusive: 0.25 # unusable videos count, so keep it over validation.max_failed
  max_calibration_error: 0.2
  min_lead_over_shortcuts: 0.05 # in AUC, over a guess from file facts, once those are balanced
  max_seconds_per_second: 1.0 # of scoring, for each second of video
  slices: {min_videos: 10, min_auc: 0.65, min_recall: 0.1, max_false_alarm_rate: 0.5}
  stress: {videos: 40, max_auc_drop: 0.2, max_error_rise: 0.4}
  champion: {max_drop: 0.01, max_slice_drop: 0.05, max_error_rise: 0.2} # if a paired test agrees

rollout: # of a new champion
  gpu: false # which Bento to build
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
