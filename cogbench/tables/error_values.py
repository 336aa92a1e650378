"""What a spreadsheet writes in place of a formula that failed.

They are listed one by one, because a pattern would also match texts such as #WOW! and ids such as #A1.
"""

NOT_AVAILABLE = frozenset(
    {"#N/A", "#NV", "#N/D", "#N/D!", "#N/B", "#I/T", "#Н/Д", "#PUUTTUU!", "#SAKNAS!", "#HIÁNYZIK", "#YOK"}  # noqa: RUF001
    | {"#NENÍ_K_DISPOZICI"}
)
_BY_LANGUAGE = {
    "English": "#REF! #VALUE! #DIV/0! #NAME? #NUM! #NULL! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY! "
    "#UNKNOWN! #PYTHON! #EXTERNAL! #TIMEOUT! #GETTING_DATA #ERROR!",
    "Czech": "#ODKAZ! #HODNOTA! #DĚLENÍ_NULOU! #NÁZEV? #ČÍSLO!",
    "Danish and Norwegian": "#REFERENCE! #VÆRDI! #VERDI! #DIVISION/0! #NAVN? #NUL! #OVERLØB!",
    "Dutch": "#VERW! #WAARDE! #DEEL/0! #DELING.DOOR.0! #NAAM? #GETAL! #LEEG! #OVERLOOP!",
    "Finnish": "#VIITTAUS! #ARVO! #JAKO/0! #NIMI? #LUKU! #TYHJÄ! #LEVITTYMINEN!",
    "French": "#VALEUR! #NOM? #NOMBRE! #NUL! #EPARS! #PROPAGATION!",
    "German": "#BEZUG! #WERT! #ZAHL! #ÜBERLAUF! #KALK!",
    "Hungarian": "#HIV! #ÉRTÉK! #ZÉRÓOSZTÓ! #NÉV? #SZÁM! #NULLA!",
    "Italian": "#RIF! #VALORE! #NOME? #NULLO! #ESPANSIONE!",
    "Polish": "#ADR! #ARG! #DZIEL/0! #NAZWA? #LICZBA! #ZERO!",
    "Portuguese": "#VALOR! #NOME? #NÚM! #NULO! #DESPEJAR!",
    "Russian": "#ССЫЛКА! #ЗНАЧ! #ДЕЛ/0! #ИМЯ? #ЧИСЛО! #ПУСТО! #ПЕРЕНОС!",
    "Spanish": "#¡REF! #¡VALOR! #¡DIV/0! #¿NOMBRE? #¡NUM! #¡NULO! #¡DESBORDAMIENTO!",
    "Swedish": "#REFERENS! #VÄRDEFEL! #DIVISION/0! #NAMN? #OGILTIGT! #SKÄRNING!",
    "Turkish": "#BAŞV! #DEĞER! #SAYI/0! #AD? #SAYI! #BOŞ!",
}
_LIBREOFFICE = {f"{word}:{code}" for word in ("Err", "Err ", "Fehler") for code in range(501, 550)}
# A value that does not fit its column is shown, and sometimes saved, as a run of hashes.
_HASHES = {"#" * length for length in range(5, 256)}

ERROR_VALUES = NOT_AVAILABLE.union(_LIBREOFFICE, _HASHES, *map(str.split, _BY_LANGUAGE.values()))
