"""The Hand over tab: parcels and zones, totals, exports and the report."""
