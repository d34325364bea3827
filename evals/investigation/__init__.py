"""`brain eval investigate`: in a made-up security incident, retract observations and check conclusions."""
