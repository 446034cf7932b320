"""Lineage effects: from trees and metadata to the tables of a StrainLineageFit."""
