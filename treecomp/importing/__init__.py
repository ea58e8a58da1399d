"""Importing fitted scikit-learn trees and pipelines."""
