import pytest
from groundshift.core.imagery.bands import from_labels
from groundshift.core.imagery.dates import date_in, is_later


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("S2A_MSIL2A_20230815T095031_N0509_R079_T33TWM", "2023-08-15"),
        ("LC08_L2SP_008059_20191201_20200825_02_T1", "2019-12-01"),
        ("20210304_153012_103c_3B_AnalyticMS.tif", "2021-03-04"),
        ("ortho 2019_06_30.tif", "2019-06-30"),
        ("2022-04.tif", "2022-04"),
        ("claremont_51_2016.tif", "2016"),
        ("tile_2048.tif", None),
        ("scan_2000x2000.png", None),
        ("m_3411759_ne.tif", None),
    ],
)
def test_dates_in_names(name, date):
    assert date_in(name) == date


def test_a_year_is_neither_before_nor_after_its_own_days():
    assert is_later("2021", "2020-12-31")
    assert not is_later("2020-05-01", "2020")
    assert not is_later("2020", "2020-05-01")


@pytest.mark.parametrize(
    ("labels", "context", "names"),
    [
        ("B02 B03 B04 B08", "", "blue green red nir"),
        ("SR_B2 SR_B3 SR_B4 SR_B5", "LC08_L2SP", "blue green red nir"),
        ("B1 B2 B3 B4 B5 B7", "", "blue green red nir swir1 swir2"),
        ("Red RedEdge NIR near_infrared", "", "red other nir nir"),
        ("B1 B2 B3 B4", "", "- - - -"),
        ("Band1 Band2 Band3 Band4 Band5 Band6 Band7 Band8", "", "- - - - - - - -"),
    ],
)
def test_band_labels(labels, context, names):
    assert [name or "-" for name in from_labels(labels.split(), context)] == names.split()
