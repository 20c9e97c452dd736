"""From boxes to answers: zones, the audit, two dates, and the report."""
