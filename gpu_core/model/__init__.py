"""A trained model as data, the `Ensemble`: its trees and CTR tables, its file, and the scoring of rows."""
