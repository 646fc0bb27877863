# `dvc repro` runs this pipeline. `liptell run` runs it through Prefect and registers the result.
# A stage depends on its code through its file in artifacts/plan.
stages:
  plan:
    cmd: liptell stage plan
    always_changed: true
    outs: [artifacts/plan]

  generate:
    foreach: ${generate}
    do:
      cmd: liptell stage generate ${key}
      deps: [artifacts/plan/generate.json]
      params: ["generate.${key}"]
      outs: ["data/${key}"]

  manifest:
    cmd: liptell stage manifest
    deps: [artifacts/plan/manifest.json, data]
    params: [datasets]
    outs: [artifacts/manifest.parquet]

  validate:
    cmd: liptell stage validate
    deps: [artifacts/plan/validate.json, artifacts/manifest.parquet, data]
    params: [split.by, split.afresh, validation.min_class_share]
    outs: [artifacts/validated.parquet, reports/validation.json]

  split:
    cmd: liptell stage split
    deps: [artifacts/plan/split.json, artifacts/validated.parquet]
    params: [split, gate.min_videos]
    outs: [artifacts/assigned.parquet]
    metrics: [reports/splits.json]

  preprocess:
    cmd: liptell stage preprocess
    deps: [artifacts/plan/preprocess.json, artifacts/validated.parquet, data]
    params: [media]
    outs:
      # What persists is kept by the content and the plan that it was made from, so is never stale.
      - artifacts/clips: {persist: true}
      - artifacts/facts.parquet
      - reports/failures.csv
    metrics: [reports/preprocess.json]

  screen:
    cmd: liptell stage screen
    deps:
      - artifacts/plan/screen.json
      - artifacts/assigned.parquet
      - artifacts/facts.parquet
      - reports/failures.csv
    params: [validation]
    outs: [artifacts/splits.parquet, reports/screening.json]

  forge:
    cmd: liptell stage forge
    deps: [artifacts/plan/forge.json, artifacts/splits.parquet, reports/failures.csv, data]
    params: [seed, forge, media]
    outs:
      - artifacts/forged: {persist: true}

  audit:
    cmd: liptell stage audit
    deps: [artifacts/plan/audit.json, artifacts/splits.parquet, artifacts/facts.parquet]
    outs: [artifacts/shortcuts.parquet]
    metrics: [reports/audit.json]

  encode:
    foreach: ${families}
    do:
      cmd: liptell stage encode ${key}
      deps: ["artifacts/plan/encode-${key}.json", artifacts/clips, artifacts/forged]
      params: ["families.${key}.input", "families.${key}.backbone"]
      outs:
        - artifacts/features/${key}: {persist: true}

  pretrain:
    foreach: ${families}
    do:
      cmd: liptell stage pretrain ${key}
      deps:
        - artifacts/plan/pretrain-${key}.json
        - artifacts/splits.parquet
        - artifacts/clips
        - reports/failures.csv
      params:
        - seed
        - split.by
        - families.${key}.input
        - families.${key}.backbone
        - families.${key}.pretrain
      outs: ["artifacts/pretrained/${key}.safetensors"]
      metrics: ["reports/${key}/pretrain/metrics.json"]
      plots:
        - reports/${key}/pretrain/curves.csv: {x: step, y: val_loss}
        - reports/${key}/pretrain/pictures

  finetune:
    foreach: ${families}
    do:
      cmd: liptell stage finetune ${key}
      deps:
        - artifacts/plan/finetune-${key}.json
        - artifacts/splits.parquet
        - artifacts/clips
        - artifacts/facts.parquet
        - reports/failures.csv
        - artifacts/forged
        - artifacts/features/${key}
        - artifacts/pretrained/${key}.safetensors
      params: [seed, forge.methods, "families.${key}"]
      outs: ["artifacts/finetuned/${key}.safetensors"]
      metrics: ["reports/${key}/finetune/metrics.json"]
      plots:
        - reports/${key}/finetune/curves.csv: {x: step, y: val_auc}

  calibrate:
    cmd: liptell stage calibrate
    deps:
      - artifacts/plan/calibrate.json
      - artifacts/splits.parquet
      - artifacts/clips
      - reports/failures.csv
      - artifacts/forged
      - artifacts/features
      - artifacts/finetuned
    params: [calibration, families, media, split.by]
    outs: [artifacts/model]
    metrics: [reports/calibration.json]

  trial:
    cmd: liptell stage trial
    deps:
      - artifacts/plan/trial.json
      - artifacts/splits.parquet
      - artifacts/clips
      - artifacts/facts.parquet
      - reports/failures.csv
      - artifacts/forged
      - artifacts/features
      - artifacts/shortcuts.parquet
      - artifacts/model
    params: [seed, split, families, gate.min_videos, gate.folds, gate.stress.videos]
    outs: [reports/trial.parquet]

  gate:
    cmd: liptell stage gate
    deps: [artifacts/plan/gate.json, reports/trial.parquet, reports/calibration.json]
    params: [gate, calibration]
    metrics: [reports/gate.json]

  evaluate:
    cmd: liptell stage evaluate
    deps:
      - artifacts/plan/evaluate.json
      - artifacts/splits.parquet
      - artifacts/clips
      - reports/failures.csv
      - artifacts/forged
      - artifacts/features
      - artifacts/shortcuts.parquet
      - artifacts/model
    outs: [reports/verdicts.parquet]
    metrics: [reports/evaluation.json]
    plots:
      - reports/roc.csv: {x: false_alarm_rate, y: recall}

  reference:
    cmd: liptell stage reference
    deps:
      - artifacts/plan/reference.json
      - artifacts/splits.parquet
      - artifacts/clips
      - artifacts/forged
      - artifacts/features
      - artifacts/model
    outs: [reports/reference.parquet]

  report:
    cmd: liptell stage report
    deps:
      - artifacts/plan/report.json
      - artifacts/model
      - reports/validation.json
      - reports/screening.json
      - reports/audit.json
      - reports/trial.parquet
      - reports/gate.json
      - reports/verdicts.parquet
    outs: [reports/report.html, artifacts/report.json]
