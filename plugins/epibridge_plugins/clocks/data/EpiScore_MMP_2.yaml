format: 1
name: EpiScore_MMP_2
description: Plasma MMP-2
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
  cg03725309 0.012675187
reference_means: |
  cg03725309 0.134930135
