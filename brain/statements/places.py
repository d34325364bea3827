"""Well-known places. They tell "I moved to Munich" from "I moved to Linux"."""

from brain.text.english import word_set

CITIES = word_set("""
    abu_dhabi accra amsterdam ankara antwerp athens atlanta auckland bali baltimore bangalore bangkok
    barcelona basel beijing belfast belgrade bengaluru berlin bern bilbao birmingham bogota bologna bordeaux
    boston bratislava bremen brighton brisbane bristol brussels bucharest budapest buenos_aires cairo
    calgary cape_town cardiff chennai chicago cologne copenhagen dallas delhi denver detroit dresden dubai
    dublin edinburgh eindhoven frankfurt geneva ghent glasgow gothenburg hamburg hanoi helsinki hong_kong
    houston hyderabad istanbul jakarta johannesburg krakow kuala_lumpur kyiv kyoto lagos leeds leipzig
    lisbon liverpool ljubljana london los_angeles lyon madrid manchester manila marseille melbourne
    mexico_city miami milan minneapolis montreal moscow mumbai munich nairobi naples nashville new_york nyc
    osaka oslo ottawa paris philadelphia pittsburgh portland porto prague pune riga rome rotterdam san_diego
    san_francisco sao_paulo seattle seoul seville shanghai sheffield shenzhen stockholm stuttgart sydney
    taipei tallinn tel_aviv tokyo toronto toulouse turin utrecht vancouver venice vienna vilnius warsaw
    zagreb zurich
""")
REGIONS = word_set("""
    africa asia europe antarctica north_america south_america latin_america southeast_asia middle_east
    scandinavia caribbean argentina australia austria belgium brazil canada chile china colombia costa_rica
    croatia cuba denmark egypt england ethiopia finland france germany ghana greece hungary iceland india
    indonesia iran ireland israel italy japan kenya korea south_korea malaysia mexico morocco nepal
    netherlands new_zealand nigeria norway pakistan peru philippines poland portugal romania russia scotland
    singapore south_africa spain sweden switzerland taiwan tanzania thailand uk ukraine usa united_states
    united_kingdom vietnam wales alaska california colorado florida hawaii oregon texas
""")
"""Each holds other places, so living in one does not end living in another."""
