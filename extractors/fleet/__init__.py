"""Jobs on other hosts, through a Transport."""
