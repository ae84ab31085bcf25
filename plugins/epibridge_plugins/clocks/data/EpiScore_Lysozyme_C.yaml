format: 1
name: EpiScore_Lysozyme_C
description: Plasma Lysozyme C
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
  cg23648810 0.01981199
reference_means: |
  cg23648810 0.153520135
