format: 1
name: EpiScore_BCAM
description: Plasma BCAM
kind: protein
unit: score
tissue: blood
citation: Gadd et al. 2022, eLife
doi: 10.7554/eLife.71802
source: omniage 0.99.5, EpiScores_All.csv
terms: none stated
verified: independent
intercept: 0.0
coefficients: |
  cg04689082 0.047083894
reference_means: |
  cg04689082 0.031171069
