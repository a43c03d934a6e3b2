"""The words of street addresses, by the way in which a language uses them.

Letter case does not matter here. A word with a full stop is an abbreviation, which may also be
written without one.
"""

# After the name, with the number in front: "12 Main Street". These are hardly used otherwise.
STREET_TYPES = """
    street st. str. road rd. avenue ave. boulevard blvd. lane ln. terrace crescent cres. parkway
    pkwy. highway hwy. expressway freeway turnpike mews esplanade
"""
# The same, but ordinary words too, so that they count only with capitals and some other sign.
AMBIGUOUS_STREET_TYPES = """
    drive dr. way close court ct. place pl. square sq. circle cir. trail trl. plaza alley row walk
    gardens grove green hill hills heights park parade quay wharf rise view vale loop pike path
    crossing ridge point cove creek run pass bend circuit broadway gate estate ter. tce.
"""
# Before the name: "12 rue de la Paix", "Calle Mayor 5", "ul. Długa 7".
LEADING_TYPES = """
    rue avenue av. ave. boulevard bd. blvd. chemin impasse allée quai chaussée cours
    calle c/ avenida avda. paseo carrer carrera carretera camino calzada plaça rambla pasaje
    rua travessa praça alameda estrada rodovia
    viale piazza piazzale corso vicolo strada contrada
    ul. ulica aleja plac osiedle náměstí nám. třída trg bulevar bulevardul calea str.
    jalan jl. đường
    улица ул. проспект пр-т просп. переулок пер. бульвар вулиця вул. οδός λεωφόρος λεωφ.
"""
AMBIGUOUS_LEADING_TYPES = "via place plaza route largo ronda al. pl. r."
# After the name, with the number last: "Berliner Straße 12", "Váci utca 3".
TRAILING_TYPES = """
    straße strasse str. weg gasse platz allee damm ufer straat laan plein vej gade allé gata gatan
    väg vägen vei veien katu utca u. út útja tér körút krt. rkp. caddesi cad. cd. sokak
    soka\u011f\u0131 sok. sk. bulvar\u0131 mahallesi mah. ulica cesta tänav maantee mnt.
    puiestee iela gatvė улица проспект
"""
# Joined to the name: "Hauptstraße 12", "Kerkstraat 4", "Mannerheimintie 10".
STREET_ENDINGS = """
    straße strasse str. weg gasse platz allee damm ufer graben chaussee straat laan plein gracht
    kade dijk singel dreef vej gade vænget stræde gata gatan vägen gränd torget veien vegen vei
    katu ntie kuja polku braut vegur stræti
"""
# The small words within the name of a street or a town.
PARTICLES = """
    de del della delle dei degli di da das do dos du des la le les las los el al y e van von der
    den am an im ob of upon on sur sous en nad pod na u z v i
"""
UNITS = """
    apartment apt. appt. suite ste. unit flat floor fl. room rm. building bldg. block blk. level lot
    apto. piso depto. andar sala bloco étage bât. wohnung etage lgh. кв. корп. daire kat
"""
# A number in front of one of these is an amount.
MEASURES = """
    second seconds minute minutes min mins hour hours day days week weeks month months year years
    times mile miles km meters metres blocks kg gb tb mb am pm percent dollars euros pounds
"""
# These are in no street's or town's name, though they may have a capital and stand by a number.
NOT_NAMES = """
    a an the this that these those my your our their his her its i we you he she it they is are was
    were be to at in on of for from by with and or but if as so not no yes per up down off across
    along over please thanks thank regards sincerely hello hi dear mr mrs ms
    monday tuesday wednesday thursday friday saturday sunday
    phone tel mobile fax email address order invoice step page line terminal platform version
"""
MONTHS = """
    january february march april may june july august september october november december
    jan. feb. mar. apr. jun. jul. aug. sep. sept. oct. nov. dec.
"""
US_STATES = """
    AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ NM
    NY NC ND OH OK OR PA PR RI SC SD TN TX UT VT VA WA WV WI WY
"""
